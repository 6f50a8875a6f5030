"""A unigram logistic regression, kept as plain numbers."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from rebut_schemas.keys import key_of

SHIPPED = Path(__file__).with_name("weights.json")

_WORD = re.compile(r"[a-z]{3,20}")
_TITLE_WEIGHT = 3


def count_words(statement: str) -> Counter[str]:
    """The first line is the title, which says more of the topic than the rest."""
    text = statement.lower()
    return Counter(_WORD.findall(text) + _WORD.findall(text.partition("\n")[0]) * (_TITLE_WEIGHT - 1))


def tf_idf(counts: Counter[str], rarity: Mapping[str, float]) -> dict[str, float]:
    """Of unit length, over the known words."""
    values = {word: (1 + math.log(count)) * rarity[word] for word, count in counts.items() if word in rarity}
    length = math.hypot(*values.values())
    return {word: value / length for word, value in values.items()}


class PoliticsClassifier(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    threshold: float = 0.5
    intercept: float
    rarity: dict[str, float]
    """Each word's inverse document frequency."""
    weights: list[float]
    """In the order of `rarity`."""

    @classmethod
    def load(cls) -> Self:
        return cls.model_validate_json(SHIPPED.read_bytes())

    @property
    def version(self) -> str:
        return key_of(self)

    def probabilities(self, statements: Sequence[str]) -> list[float]:
        weights = dict(zip(self.rarity, self.weights, strict=True))
        features = (tf_idf(count_words(statement), self.rarity) for statement in statements)
        logits = (self.intercept + sum(weights[word] * x for word, x in row.items()) for row in features)
        return [round((1 + math.tanh(logit / 2)) / 2, 4) for logit in logits]
