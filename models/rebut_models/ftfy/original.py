"""Which of the parent's sentences a rewrite is made from."""

from collections import Counter

from rapidfuzz import fuzz

from rebut_models.ftfy.rewrite import Rewrite
from rebut_models.ftfy.window import Parent, Window
from rebut_models.text.styled import STRUCK

Span = tuple[int, int]

_CHANCE_SCORE = 0.5  # a stop word or a faint likeness, which says less than the whole sentence's letters do
_LENGTH_RATIO = 0.7


def find_original(parent: Parent, rewrite: Rewrite) -> Span:
    """The span of the sentence, or run of sentences, that holds the rewrite's window."""
    window = rewrite.place
    if not window.matches or (window.score < _CHANCE_SCORE and len(window.words) > 2):
        edited = rewrite.content.written[:500].lower()
        return max(parent.sentences, key=lambda span: fuzz.ratio(parent.text[slice(*span)].lower(), edited))
    first, last = (_outermost_sentence(parent, window, step) for step in (-1, 1))
    return parent.sentences[first][0], parent.sentences[last][1]


def _outermost_sentence(parent: Parent, window: Window, step: int) -> int:
    """The first (step -1) or last (step 1) sentence of the original.

    A sentence that was changed in every word lies outside the window. It is known by its place and length.
    """
    i, j = window.matches[0 if step < 0 else -1]
    old, new = parent.words[i].sentence, window.words[j].sentence
    old_lengths = Counter(word.sentence for word in parent.words)
    new_lengths = Counter(word.sentence for word in window.words)
    while window.words[j].style != STRUCK:  # what follows struck words replaces them, and nothing else
        shorter, longer = sorted((old_lengths[old + step], new_lengths[new + step]))
        if not shorter or shorter + 1 < _LENGTH_RATIO * (longer + 1):
            break
        old, new = old + step, new + step
    return old
