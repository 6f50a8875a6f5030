"""Section 6.1: ranking passages with the target argument in hand."""

from collections.abc import Sequence, Set

from rebut_models.retrieval.ranking import Candidate, Statement
from rebut_models.retrieval.words import Words, content_lemmas, lemmas_of, ngrams

_SIZES = (4, 3, 2)


def rank_by_argument(
    candidates: Sequence[Candidate],
    statement: Statement,
    argument: Words,
    argument_signature: Set[str],
    ngram_weights: Sequence[float],
) -> list[Candidate]:
    """By the paper's five criteria, in order."""
    wanted = [ngrams(lemmas_of(argument), size) for size in _SIZES]
    content = content_lemmas(argument)

    def ngram_coverage(candidate: Candidate) -> float:
        lemmas = lemmas_of(candidate.words)
        return sum(
            weight * len(grams & ngrams(lemmas, size)) / len(grams)
            for size, weight, grams in zip(_SIZES, ngram_weights, wanted, strict=True)
            if grams
        )

    def criteria(candidate: Candidate) -> tuple[float, ...]:
        return (
            len(statement.signature & candidate.content),
            ngram_coverage(candidate),
            abs(candidate.stance),
            len(content & candidate.content),
            len(argument_signature & candidate.content),
        )

    return sorted(candidates, key=criteria, reverse=True)
