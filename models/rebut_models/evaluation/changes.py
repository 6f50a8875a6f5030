"""Measures of what a claim changes in its input: those of section 5 of the FTFY paper, and the edit score."""

from collections import Counter
from collections.abc import Sequence
from statistics import harmonic_mean

from rebut_models.evaluation.resampling import Measure, mean, share
from rebut_models.text.tokens import is_content_word, tokenize

Words = Counter[str]


def novelty(inputs: Sequence[str], outputs: Sequence[str]) -> Measure:
    """The percentage of outputs with a content word that is not in their input."""
    return share([bool(_novel(_words(a), _words(b))) for a, b in zip(inputs, outputs, strict=True)])


def partial_match(
    inputs: Sequence[str], outputs: Sequence[str], references: Sequence[Sequence[str]]
) -> Measure:
    """The percentage of outputs with a novel content word that one of their references has too."""
    return share(
        [
            any(_novel(_words(source), _words(output)) & _words(gold).keys() for gold in golds)
            for source, output, golds in zip(inputs, outputs, references, strict=True)
        ]
    )


def edit_score(inputs: Sequence[str], outputs: Sequence[str], references: Sequence[Sequence[str]]) -> Measure:
    """How far outputs keep what a reference keeps and change what it changes, from 0 to 100.

    It decides promotion. BLEU rewards copying, and partial match is mostly 0 on a small split.
    """
    return mean(
        [
            100 * max(_same_edit(_words(source), _words(output), _words(gold)) for gold in golds)
            for source, output, golds in zip(inputs, outputs, references, strict=True)
        ]
    )


def _same_edit(source: Words, output: Words, gold: Words) -> float:
    if not _novel(source, output):  # a copy, whole or in part, is no counter-claim
        return 0.0
    kept = _f_score(source & output, source & gold)
    return float(harmonic_mean([kept, _f_score(_changed(source, output), _changed(source, gold))]))


def _changed(source: Words, rewrite: Words) -> Words:
    return Counter(
        {f"-{word}": times for word, times in (source - rewrite).items()}
        | {f"+{word}": times for word, times in (rewrite - source).items()}
    )


def _f_score(found: Words, wanted: Words) -> float:
    size = found.total() + wanted.total()
    return 2 * (found & wanted).total() / size if size else 1.0


def _novel(source: Words, rewrite: Words) -> set[str]:
    return {word for word in rewrite if word not in source and is_content_word(word)}


def _words(text: str) -> Words:
    return Counter(token.lower() for token in tokenize(text))
