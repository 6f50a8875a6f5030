"""Section 4.2: topic signature words (Lin and Hovy, 2000), which a text uses far more than others do."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import log
from typing import Self

from rebut_models.text.lemmas import lemma
from rebut_models.text.tokens import is_content_word
from rebut_schemas.errors import StoreError

_FORMAT_VERSION = 1
# The authors score only words seen this often. Rarer ones are scored as if they had been, so that a topic
# newer than the background can be found, and a slip of the pen is not one.
_RARE = 10
# Against fewer tokens, hardly any word could pass the threshold.
_LEAST_TOKENS = 100_000


def log_likelihood_ratio(count: float, total: float, other_count: float, other_total: float) -> float:
    """Dunning's -2 log lambda, for a word seen `count` times in `total` tokens, and in other text."""

    def likelihood(hits: float, tokens: float) -> float:
        return sum(part * log(part / tokens) for part in (hits, tokens - hits) if part > 0)

    together = likelihood(count + other_count, total + other_total)
    return 2 * (likelihood(count, total) + likelihood(other_count, other_total) - together)


@dataclass(frozen=True)
class Background:
    """How often each lemma occurs in `total` tokens of training text."""

    counts: Mapping[str, int] = field(repr=False)
    total: int
    threshold: float = 10.83

    @classmethod
    def fit(cls, counts: Mapping[str, int]) -> Self:
        """From the counts of all lemmas, stop words and punctuation too."""
        total = sum(counts.values())
        rare = _least_count(total)
        return cls({word: count for word, count in sorted(counts.items()) if count > rare}, total)

    def signature(self, tokens: Sequence[str], at_least: int = 3) -> list[str]:
        """The lemmas of the signature words, best first.

        One sentence is too little evidence to pass the threshold, so the best `at_least` need not.
        """
        counts = Counter(map(lemma, tokens))
        size, rare = max(self.total, _LEAST_TOKENS), _least_count(self.total)
        ranked = []
        for word in {lemma(token) for token in set(tokens) if _may_name_topic(token)}:
            seen = self.counts.get(word, rare)
            if counts[word] * size > seen * len(tokens):  # the ratio is also high for a word used too little
                ranked.append((-round(log_likelihood_ratio(counts[word], len(tokens), seen, size), 6), word))
        ranked.sort()
        return [word for at, (ratio, word) in enumerate(ranked) if -ratio > self.threshold or at < at_least]

    def to_bytes(self) -> bytes:
        fields = {"counts": dict(self.counts), "total": self.total, "threshold": self.threshold}
        return json.dumps({"format_version": _FORMAT_VERSION, **fields}, sort_keys=True).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            fields = json.loads(data)
            if fields["format_version"] > _FORMAT_VERSION:
                raise StoreError("a topic signature background has a newer format; upgrade rebut to read it")
            return cls(dict(fields["counts"]), int(fields["total"]), float(fields["threshold"]))
        except (ValueError, TypeError, KeyError):
            raise StoreError("a topic signature background is damaged") from None


def _least_count(total: int) -> float:
    return _RARE * min(1, total / _LEAST_TOKENS)


def _may_name_topic(token: str) -> bool:
    return sum(map(str.isalpha, token)) > 1 and is_content_word(token) and is_content_word(lemma(token))
