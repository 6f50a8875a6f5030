"""ROUGE-2 recall by rouge-score: lower case, letters and digits only, with Porter's stemmer."""

from collections.abc import Sequence
from functools import lru_cache

from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer

from rebut_models.evaluation.resampling import Measure, mean


def rouge_2_recall(outputs: Sequence[str], references: Sequence[str]) -> Measure:
    """The mean percentage of a reference's bigrams that its output has."""
    # Left to choose its own tokenizer, the scorer logs, which puts a handler on the root logger.
    tokenizer = DefaultTokenizer(use_stemmer=True)
    tokenizer.tokenize = lru_cache(maxsize=8)(tokenizer.tokenize)  # a thread's output recurs
    scorer = RougeScorer(["rouge2"], tokenizer=tokenizer)
    pairs = zip(references, outputs, strict=True)
    return mean([100 * scorer.score(reference, output)["rouge2"].recall for reference, output in pairs])
