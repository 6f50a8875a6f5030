"""Corpus BLEU by sacrebleu: lower case, its `13a` tokens and its default smoothing."""

from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from rebut_models.evaluation.resampling import Measure, Numbers


def bleu(outputs: Sequence[str], references: Sequence[Sequence[str]], order: int = 4) -> Measure:
    """`references` has one or more texts for each output."""
    # Only the counts are used; without effective_order sacrebleu would warn at every sentence.
    counter = BLEU(lowercase=True, max_ngram_order=order, effective_order=True)
    scores = (counter.sentence_score(*example) for example in zip(outputs, references, strict=True))
    statistics = [[score.sys_len, score.ref_len, *score.counts, *score.totals] for score in scores]

    def from_sums(sums: Numbers) -> float:
        length, reference_length, *counts = map(int, sums.tolist())
        return BLEU.compute_bleu(
            counts[:order], counts[order:], length, reference_length, "exp", max_ngram_order=order
        ).score

    return Measure(np.array(statistics, dtype=np.float64), from_sums)
