"""Section 4.2: keyphrases, and section 5.2's labels for selecting them."""

from collections.abc import Callable, Iterable, Sequence, Set

from rebut_models.resources.wordnet import WordNet
from rebut_models.retrieval.chunks import Chunk
from rebut_models.retrieval.words import Lemmas, content_lemmas, words_of

_MAX_TOKENS = 10
_EMPTY_NOUNS = {"thing", "people", "person", "way", "lot", "kind", "sort", "stuff", "example", "fact"}


def expand_signature(signature: Set[str], wordnet: WordNet | None) -> frozenset[str]:
    """The topic signature with its words' synonyms, hypernyms, hyponyms and antonyms."""
    related = (word for lemma in signature for word in wordnet.related(lemma)) if wordnet else ()
    return frozenset({*signature, *related})


def choose_keyphrases(
    chunks: Iterable[Chunk], topic_words: Set[str], is_title: Callable[[str], bool]
) -> list[Chunk]:
    """The short chunks with a content word, and a topic word or a Wikipedia title. Each comes once."""
    chosen: dict[Lemmas, Chunk] = {}
    for chunk in chunks:
        content = content_lemmas(chunk.words) - _EMPTY_NOUNS
        if len(chunk.words) > _MAX_TOKENS or not any(map(_is_wordlike, content)):
            continue
        on_topic = not topic_words.isdisjoint(content) or " ".join(chunk.lemmas) in topic_words
        if on_topic or _holds_title(chunk.nouns, is_title):
            chosen.setdefault(chunk.lemmas, chunk)
    return list(chosen.values())


def _is_wordlike(lemma: str) -> bool:
    return sum(map(str.isalpha, lemma)) > 1


def _holds_title(nouns: str, is_title: Callable[[str], bool]) -> bool:
    """A one-word title counts only as the whole noun phrase: nearly every word is some article's title."""
    words = nouns.split()
    parts = (words[start:end] for start in range(len(words)) for end in range(start + 2, len(words) + 1))
    return is_title(nouns) or any(is_title(" ".join(part)) for part in parts)


def selection_labels(sentences: Sequence[str], memory: Sequence[str]) -> list[list[int]]:
    """For each sentence, the keyphrases with which it shares a content word."""
    phrases = [content_lemmas(words_of(phrase)) for phrase in memory]
    return [
        [index for index, phrase in enumerate(phrases) if not phrase.isdisjoint(said)]
        for said in (content_lemmas(words_of(sentence)) for sentence in sentences)
    ]
