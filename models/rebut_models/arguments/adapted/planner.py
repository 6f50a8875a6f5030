"""The plan (5.2), by two logistic regressions. They see no word itself, so they carry over to any topic."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from rebut_models.arguments.examples import Prompt
from rebut_models.arguments.writing import Function
from rebut_models.retrieval.claim import claim_of, topic_of
from rebut_models.retrieval.words import words_of
from rebut_models.text.tokens import tokenize

_PHRASE_FEATURES, _SENTENCE_FEATURES = 6, 3


class Step(NamedTuple):
    """The plan of one sentence."""

    keyphrases: list[str]
    function: Function


class Planner(BaseModel):
    selection: list[float]
    """Weights for whether an argument says a keyphrase, with the bias last."""
    function: list[float]
    """The same for whether a sentence is content."""
    words: float
    """The mean length of people's arguments, in tokens."""

    @classmethod
    def fit(cls, rows: Iterable[Mapping[str, Any]]) -> Self:
        """On rows of `cmv_oracle`."""
        phrases, said, sentences, content, lengths = [], [], [], [], []
        for row in rows:
            argument = topic_of(row["argument"])
            phrases += _phrase_features(Prompt.of(row))
            said += [topic_of(phrase) <= argument for phrase in row["keyphrases"]]
            for number, step in enumerate(true_plan(row)):
                sentences.append(_sentence_features(number, step.keyphrases))
                content.append(step.function == "content")
            lengths.append(len(tokenize(row["argument"])))
        return cls(
            selection=_regress(phrases, said, _PHRASE_FEATURES),
            function=_regress(sentences, content, _SENTENCE_FEATURES),
            words=float(np.mean(lengths)),
        )

    def plan(self, prompt: Prompt, sentences: int) -> list[Step]:
        """A keyphrase for each sentence while they last, the likeliest first, each with some new word."""
        scores = [_logit(self.selection, features) for features in _phrase_features(prompt)]
        chosen: list[str] = []
        used: set[str] = set()
        for _, phrase in sorted(zip(scores, prompt.keyphrases, strict=True), key=lambda pair: -pair[0]):
            if not (words := topic_of(phrase)) <= used:
                chosen.append(phrase)
                used |= words
        steps = []
        for number in range(sentences):
            own = chosen[number : number + 1]
            is_content = _logit(self.function, _sentence_features(number, own)) > 0
            steps.append(Step(own, "content" if is_content else "filler"))
        return steps


def true_plan(row: Mapping[str, Any]) -> list[Step]:
    """For each human sentence, the longest unused keyphrase whose content words it says, all of them."""
    left = {phrase: words for phrase in row["keyphrases"] if (words := topic_of(phrase))}
    steps = []
    for sentence, function in zip(row["sentences"], row["functions"], strict=True):
        said = topic_of(sentence)
        own = sorted((phrase for phrase in left if left[phrase] <= said), key=lambda p: -len(left[p]))[:1]
        left = {phrase: words for phrase, words in left.items() if not (own and words <= left[own[0]])}
        steps.append(Step(own, function))
    return steps


def _phrase_features(prompt: Prompt) -> list[list[float]]:
    claim = topic_of(claim_of(prompt.statement))
    counts = Counter(word.lemma for word in words_of(prompt.statement))
    passages = [topic_of(passage) for passage in prompt.passages]
    features = []
    for rank, phrase in enumerate(prompt.keyphrases):
        words = topic_of(phrase) or frozenset([phrase])
        features.append(
            [
                len(words & claim) / len(words),
                sum(word in counts for word in words) / len(words),
                math.log1p(min(counts[word] for word in words)),
                math.log(len(words)),
                math.log1p(rank),
                math.log1p(sum(words <= passage for passage in passages)),
            ]
        )
    return features


def _sentence_features(number: int, keyphrases: Sequence[str]) -> list[float]:
    return [float(number == 0), math.log1p(number), float(bool(keyphrases))]


def _regress(features: Sequence[Sequence[float]], labels: Sequence[bool], width: int) -> list[float]:
    from sklearn.linear_model import LogisticRegression

    if len({*labels}) < 2:  # as in a store with no passages
        return [0.0] * width + [1.0 if any(labels) else -1.0]
    fitted = LogisticRegression(max_iter=1000).fit(features, labels)
    return [round(float(weight), 6) for weight in (*fitted.coef_[0], *fitted.intercept_)]


def _logit(weights: Sequence[float], features: Sequence[float]) -> float:
    return float(np.dot(weights, [*features, 1.0]))
