"""Section 4.1: query formulation."""

from rebut_models.text.sentences import split_sentences
from rebut_models.text.tokens import is_content_word, tokenize
from rebut_schemas.retrieval import RetrieveSettings

_LONGEST = 64  # words; more would only make a search slow


def sentence_queries(text: str, settings: RetrieveSettings) -> list[str]:
    """A query for each sentence that has enough content words."""
    queries = []
    for sentence in split_sentences(text):
        words = _content_words(sentence)
        is_question = "?" in sentence[len(sentence.rstrip("?!\"'”’)]")) :]
        enough = settings.question_words if is_question else settings.query_words
        if len(words) >= enough and len(set(words)) >= settings.distinct_words:
            queries.append(whole_query(sentence))
    return list(dict.fromkeys(queries))


def whole_query(text: str) -> str:
    """The text's distinct content words, however few."""
    return " ".join(list(dict.fromkeys(_content_words(text)))[:_LONGEST])


def _content_words(text: str) -> list[str]:
    return [token.lower() for token in tokenize(text) if is_content_word(token)]
