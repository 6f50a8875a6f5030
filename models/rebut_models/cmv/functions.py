"""Section 5.2: whether each sentence of an argument carries content, or is filler."""

from collections.abc import Sequence, Set

from rebut_models.text.lemmas import lemma
from rebut_models.text.tokens import URL, USER
from rebut_schemas.cmv import CmvSettings

CONTENT, FILLER = "content", "filler"

# Appendix A.3.
DISCOURSE_MARKERS = (
    *("although", "though", "even though", "by comparison", "by contrast", "in contrast", "however"),
    *("nevertheless", "nonetheless", "on the contrary", "regardless", "whereas"),
    *("eventually", "in short", "in sum", "on the whole", "overall"),
    *("accordingly", "as a result", "as it turns out", "consequently", "finally", "furthermore", "hence"),
    *("in fact", "in other words", "in the end", "in turn", "therefore", "thus", "ultimately"),
)
_OPENINGS = tuple(f"{marker} " for marker in DISCOURSE_MARKERS)
# The paper lists none. These can point back to the sentence before, as "I" and "you" cannot.
_PRONOUNS = frozenset(
    {"he", "him", "his", "she", "her", "hers", "it", "its", "they", "them", "their", "theirs"}
    | {"this", "that", "these", "those"}
)


def label_functions(sentences: Sequence[Sequence[str]], signature: Set[str], rules: CmvSettings) -> list[str]:
    """`sentences` are tokenised, and `signature` has the statement's and the argument's lemmas."""
    labels = [CONTENT if _has_content(tokens, signature, rules) else FILLER for tokens in sentences]
    for at in range(len(sentences) - 1, 0, -1):  # backwards, so that a chain of pronouns is followed
        if labels[at] == CONTENT and _PRONOUNS.intersection(words_of(sentences[at])[:3]):
            labels[at - 1] = CONTENT
    return labels


def words_of(tokens: Sequence[str]) -> list[str]:
    """In lower case, less punctuation and special tokens."""
    return [token.lower() for token in tokens if token not in (URL, USER) and any(map(str.isalnum, token))]


def _has_content(tokens: Sequence[str], signature: Set[str], rules: CmvSettings) -> bool:
    words = words_of(tokens)
    question = any("?" in token for token in tokens[-2:])  # a closing quote or bracket may follow
    if len(words) < (rules.content_question_words if question else rules.content_words):
        return False
    needed = 1 if " ".join(words[:5]).startswith(_OPENINGS) else 2
    return len(signature & set(map(lemma, words))) >= needed
