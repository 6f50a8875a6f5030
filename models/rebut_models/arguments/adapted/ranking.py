"""Choosing among a sentence's candidates: section 5.3's reranking, with stance added to coverage."""

from collections.abc import Sequence
from typing import NamedTuple

from rebut_models.retrieval.claim import topic_of


class Merits(NamedTuple):
    likelihood: float
    """A token's mean log-probability."""
    opposition: float
    relevance: float
    coverage: float
    repetition: float

    @property
    def total(self) -> float:
        # An NLI model takes unrelated text for a contradiction, so that counts only on the topic.
        stance = self.opposition * (self.relevance if self.opposition > 0 else 2)
        return self.likelihood + 2.5 * stance + self.relevance + 0.3 * self.coverage - 2 * self.repetition


def merits_of(
    text: str,
    likelihood: float,
    opposition: float,
    claim: str,
    keyphrases: Sequence[str],
    before: Sequence[str],
) -> Merits:
    said, topic = topic_of(text), topic_of(claim)
    earlier = [topic_of(sentence) for sentence in (claim, *before)]
    return Merits(
        likelihood=likelihood,
        opposition=opposition,
        relevance=min(len(said & topic) / max(min(len(topic), 2), 1), 1),
        coverage=said_phrases(text, keyphrases),
        repetition=max(len(said & other) / max(len(said), 1) for other in earlier) ** 2,
    )


def said_phrases(text: str, keyphrases: Sequence[str]) -> int:
    said = topic_of(text)
    return sum(not said.isdisjoint(topic_of(phrase)) for phrase in keyphrases)
