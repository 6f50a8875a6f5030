"""Which of the parent's sentences a rewrite is made from."""

from collections import Counter

from rapidfuzz import fuzz

from rebut_models.ftfy.rewrite import Rewrite
from rebut_models.ftfy.window import Parent, Window
from rebut_models.text.sentences import sentence_spans
from rebut_models.text.styled import STRUCK
from rebut_models.text.tokens import is_stop_word

Span = tuple[int, int]

_CHANCE_SCORE = 0.5  # a stop word or a faint likeness, which says less than the whole sentence's letters do
_FAINT_SCORE = 1.0  # less than one copied content word
_ALIKE = 70  # per cent of the letters
_LENGTH_RATIO = 0.7
_MAX_RUN = 4
_MAX_LETTERS = 500


def find_original(parent: Parent, rewrite: Rewrite) -> Span:
    """The span of the sentence, or run of sentences, that holds the rewrite's window."""
    window = rewrite.place
    if window.score < _FAINT_SCORE:
        likeness, span = _most_alike(parent, rewrite.content.written)
        by_chance = window.score < _CHANCE_SCORE and len(window.words) > 2
        if not window.matches or by_chance or likeness >= _ALIKE:
            return span
    first, last = (_outermost_sentence(parent, window, step) for step in (-1, 1))
    return parent.sentences[first][0], parent.sentences[last][1]


def _most_alike(parent: Parent, edited: str) -> tuple[float, Span]:
    """The run that is closest letter by letter, of at most as many sentences as the rewrite has."""
    longest = min(len(sentence_spans(edited)), _MAX_RUN)
    sentences, edited = parent.sentences, edited[:_MAX_LETTERS].lower()
    runs = (
        (first[0], last[1])
        for n in range(longest)
        for first, last in zip(sentences, sentences[n:], strict=False)
    )
    scored = ((fuzz.ratio(parent.text[slice(*run)].lower(), edited), run) for run in runs)
    return max(scored, key=lambda candidate: candidate[0])


def _outermost_sentence(parent: Parent, window: Window, step: int) -> int:
    """The first (step -1) or last (step 1) sentence of the original.

    A sentence that was changed in every word lies outside the window. It is known by its place and length.
    """
    (i, j), *inward = window.matches[::-step]
    if len(inward) > 1 and is_stop_word(parent.words[i].key):
        # One stop word is no reason to take in a sentence.
        i, j = inward[0] if parent.words[inward[0][0]].sentence != parent.words[i].sentence else (i, j)
    old, new = parent.words[i].sentence, window.words[j].sentence
    old_lengths = Counter(word.sentence for word in parent.words)
    new_lengths = Counter(word.sentence for word in window.words)
    while window.words[j].style != STRUCK:  # what follows struck words replaces them, and nothing else
        shorter, longer = sorted((old_lengths[old + step], new_lengths[new + step]))
        if not shorter or shorter + 1 < _LENGTH_RATIO * (longer + 1):
            break
        old, new = old + step, new + step
    return old
