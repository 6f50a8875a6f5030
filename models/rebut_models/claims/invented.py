"""Invented pairs with one pointed change each, which teach a backbone what few real pairs cannot."""

import hashlib
import re
from functools import cache
from pathlib import Path

_FILE = Path(__file__).with_name("opposites.txt")
_CHOICE = re.compile(r"\[(.+)\|(.+)\]")


def invented_pairs() -> list[tuple[str, str]]:
    lines = [line for line in _FILE.read_text("utf-8").splitlines() if not line.startswith("#")]
    sides = [(_CHOICE.sub(r"\1", line), _CHOICE.sub(r"\2", line)) for line in lines]
    return sides + [(other, one) for one, other in sides]


def describe_invented() -> str:
    pairs = invented_pairs()
    return (
        f"{len(pairs)} among the training examples, sha256:{hashlib.sha256(str(pairs).encode()).hexdigest()}"
    )


@cache
def swapped_words() -> frozenset[str]:
    """Words that are known to have an opposite, in lower case."""
    choices = _CHOICE.findall(_FILE.read_text("utf-8").lower())
    return frozenset(side for choice in choices for side in choice if " " not in side)
