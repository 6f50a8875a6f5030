"""Appendix A.2: the stance of a text towards a statement's keyphrases."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rebut_models.retrieval.words import Lemmas, Words, lemmas_of


class Mention(NamedTuple):
    target: Lemmas
    start: int


class Targets:
    """Opinion targets, which are found by their lemmas, so a text need not be tagged."""

    def __init__(self, phrases: Iterable[Lemmas]) -> None:
        self._by_first: defaultdict[str, list[Lemmas]] = defaultdict(list)
        for phrase in phrases:
            self._by_first[phrase[0]].append(phrase)

    def mentions(self, words: Words) -> list[Mention]:
        lemmas = lemmas_of(words)
        return [
            Mention(target, start)
            for start, first in enumerate(lemmas)
            if first in self._by_first
            for target in self._by_first[first]
            if lemmas[start : start + len(target)] == target
        ]


def stance_score(
    words: Words, mentions: Iterable[Mention], opinion_words: Mapping[str, int], decay: float
) -> float:
    """The sum of ±1 / distance^decay over targets' mentions and opinion words.

    A word inside the mention is no opinion of it: "death penalty" alone is neutral.
    """
    opinions = [
        (at, opinion_words[word.lower]) for at, word in enumerate(words) if word.lower in opinion_words
    ]
    terms = (
        sign * distance**-decay
        for target, start in mentions
        for at, sign in opinions
        if (distance := max(start - at, at - (start + len(target) - 1))) > 0
    )
    return round(math.fsum(terms), 4) + 0.0  # never -0.0
