"""What independent models make of counter-arguments: whether they oppose the claim, and read fluently."""

import math
from collections.abc import Sequence

import numpy as np

from rebut_models.evaluation.resampling import Measure, mean, share
from rebut_models.pretrained.judges import CONTRADICTION, Fluency, Inference
from rebut_models.retrieval.claim import claim_of, topic_of

_TOPIC_WORDS = 2


class ArgumentJudge:
    def __init__(self, nli: str, fluency: str, device: str = "auto") -> None:
        self._infer, self._fluency = Inference(nli, device), Fluency(fluency, device)

    def __call__(self, statements: Sequence[str], arguments: Sequence[str]) -> dict[str, Measure]:
        """Opposed means that contradiction is the likeliest label, from an argument to the claim."""
        claims = [claim_of(statement) for statement in statements]
        labels = self._infer(arguments, claims).argmax(axis=1)
        opposed = [
            bool(text and label == CONTRADICTION) for text, label in zip(arguments, labels, strict=True)
        ]
        on_topic = map(is_on_topic, claims, arguments)
        scores = self._fluency(arguments).astype(float)
        written = np.isfinite(scores)
        return {
            "opposed": share(opposed),
            "opposed_on_topic": share([*map(all, zip(opposed, on_topic, strict=True))]),
            "perplexity": Measure(
                mean(np.nan_to_num(scores).tolist()).statistics * written[:, None],
                lambda sums: math.exp(-sums[0] / max(sums[1], 1)),
            ),
        }


def is_on_topic(claim: str, argument: str) -> bool:
    """It has two of the claim's content words, or its only one."""
    topic = topic_of(claim)
    return len(topic & topic_of(argument)) >= min(_TOPIC_WORDS, len(topic))
