"""Choosing among a backbone's candidates: likely, in contradiction with the claim, and fluent."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rebut_models.claims.spans import Span
from rebut_models.pretrained.judges import CONTRADICTION, Fluency, Inference
from rebut_schemas.claims import ClaimsSettings

_CONTEXT = 20
_AT_ONCE = 3


class Candidate(NamedTuple):
    span: Span
    words: str
    score: float


class Ranker:
    """Each of its models can only lower a score, so it stops once no candidate that is left can win."""

    def __init__(self, settings: ClaimsSettings, pins: Mapping[str, str], device: str) -> None:
        self._settings = settings
        self._inference = Inference(pins["ranker"], device) if "ranker" in pins else None
        self._fluency = Fluency(pins["fluency_ranker"], device) if "fluency_ranker" in pins else None

    def __call__(self, candidates: Sequence[Candidate], best: int) -> list[Candidate]:
        waiting, ranked = _best_first(candidates), list[Candidate]()
        while waiting and (len(ranked) < best or waiting[0].score > ranked[best - 1].score):
            ranked = _best_first([*ranked, *self._rescored(waiting[:_AT_ONCE])])
            del waiting[:_AT_ONCE]
        return ranked[:best]

    def _rescored(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        old, new = [], []
        for span, words, _ in candidates:
            before, after = span.around(_CONTEXT)
            old.append(before + span.old + after)
            new.append(span.between(before, words, after))
        scores = np.array([candidate.score for candidate in candidates], float)
        if self._inference:
            contradiction = self._inference(old, new)[:, CONTRADICTION].clip(min=1e-9)
            scores += self._settings.contradiction_weight * np.log(contradiction)
        if self._fluency:
            texts = list(dict.fromkeys(old + new))
            means = dict(zip(texts, self._fluency(texts), strict=True))
            # A mean over tokens would let a long claim hide a word that does not fit.
            lost = [(means[a] - means[b]) * len(a.split()) for a, b in zip(old, new, strict=True)]
            scores -= self._settings.fluency_weight * np.maximum(lost, 0)
        return [one._replace(score=float(score)) for one, score in zip(candidates, scores, strict=True)]


def _best_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.score)
