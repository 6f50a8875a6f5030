"""Words that deny a claim without saying anything new."""

from collections import Counter
from collections.abc import Iterable

NEGATIONS = frozenset(
    {"not", "n't", "n’t", "n‘t", "nt", "no", "non", "nope", "nah", "never", "cannot", "neither", "nor"}
    | {"nobody", "noone", "nothing", "none", "nowhere", "without", "zero", "lack", "lacks", "lacking"}
    | {"false", "falsely", "untrue", "incorrect", "incorrectly", "wrong", "wrongly"}
    | {"hardly", "barely", "scarcely", "rarely", "seldom"}
)


def adds_negation(before: Iterable[str], after: Iterable[str]) -> bool:
    """Whether one occurs more often than it did. Both are tokens in lower case."""
    return not NEGATIONS.isdisjoint(Counter(after) - Counter(before))
