"""Passages as an NLI model reads them: which oppose a claim, and which support a sentence."""

from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rebut_models.retrieval.claim import topic_of
from rebut_models.text.sentences import split_sentences

Infer = Callable[[Sequence[str], Sequence[str]], NDArray[np.float32]]
"""From premises and hypotheses to [pairs, 3]: the probabilities of contradiction, neither and entailment."""

_SHORTEST, _LONGEST = 6, 45  # words of a sentence that can stand as evidence
_JUDGED = 8  # sentences for each claim
_TRIED = 2  # passages for each sentence that needs support
_SHARED = 0.5
_ENTAILED = 0.5


class Excerpt(NamedTuple):
    passage: int
    text: str
    relevance: float
    """The share of the topic's words that it has."""


def opposition(infer: Infer, texts: Sequence[str], claim: str) -> list[float]:
    """From -1, for a text that entails the claim, to 1, for one that contradicts it."""
    labels = infer(texts, [claim] * len(texts))
    return [float(contradiction - entailment) for contradiction, _, entailment in labels]


def best_excerpts(passages: Sequence[str], topic: Set[str]) -> list[Excerpt]:
    """Each passage's sentence that is most on the topic, if any is on it, in the passages' order."""
    found = []
    for number, passage in enumerate(passages):
        usable = (text for text in split_sentences(passage) if _SHORTEST <= len(text.split()) <= _LONGEST)
        excerpts = (Excerpt(number, text, _share(topic, topic_of(text))) for text in usable)
        best = max(excerpts, key=lambda excerpt: excerpt.relevance, default=None)
        if best and best.relevance:
            found.append(best)
    return found


def rank_by_stance(infer: Infer, excerpts: Sequence[Excerpt], claim: str) -> list[Excerpt]:
    """The most opposed first. Relevance scales it, since NLI takes unrelated text for a contradiction."""
    judged = sorted(excerpts, key=lambda excerpt: -excerpt.relevance)[:_JUDGED]
    against = opposition(infer, [excerpt.text for excerpt in judged], claim)
    weights = {one: one.relevance * (1 + stance) for one, stance in zip(judged, against, strict=True)}
    return sorted(judged, key=lambda excerpt: -weights[excerpt])


def supporting_passage(infer: Infer, passages: Sequence[str], sentence: str) -> int | None:
    """The passage that entails the sentence. Shared words only choose which are worth asking about."""
    said = topic_of(sentence)
    shares = [_share(said, topic_of(passage)) for passage in passages]
    near = [number for number, share in enumerate(shares) if share >= _SHARED]
    # Trained on single sentences, such a model often misses what one of a passage's sentences says.
    premises = [
        (number, premise)
        for number in sorted(near, key=lambda number: -shares[number])[:_TRIED]
        for premise in dict.fromkeys([_closest(passages[number], said), passages[number]])
    ]
    if not premises:
        return None
    entailed = infer([premise for _, premise in premises], [sentence] * len(premises))[:, -1]
    return premises[int(entailed.argmax())][0] if entailed.max() > _ENTAILED else None


def _closest(passage: str, topic: Set[str]) -> str:
    return max(split_sentences(passage), key=lambda text: len(topic & topic_of(text)))


def _share(topic: Set[str], words: Set[str]) -> float:
    return len(topic & words) / max(len(topic), 1)
