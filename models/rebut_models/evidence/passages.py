"""Cutting an article into overlapping passages, and the hashes by which both are known."""

import hashlib
import itertools
import re
import unicodedata
from collections.abc import Sequence

WINDOW, STEP = 3, 2

_WORD = re.compile(r"\w+")


def count_words(text: str) -> int:
    return len(text.split())


def cut_passages(sentences: Sequence[str], min_words: int) -> list[str]:
    """Windows of three sentences, two apart. A short one takes the sentences that follow it.

    At the article's end it takes those before it instead, so that no sentence is left out.
    """
    before = [0, *itertools.accumulate(map(count_words, sentences))]
    last = len(sentences)
    if before[last] < min_words:
        return []
    spans: list[tuple[int, int]] = []
    for start in range(0, last, STEP):
        end = min(start + WINDOW, last)
        while end < last and before[end] - before[start] < min_words:
            end += 1
        while before[end] - before[start] < min_words:
            start -= 1
        if spans and end <= spans[-1][1]:  # the one before holds all of it
            continue
        while spans and start <= spans[-1][0]:
            spans.pop()
        spans.append((start, end))
    return [" ".join(sentences[start:end]) for start, end in spans]


def passage_id(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def hash_words(text: str) -> int:
    """64 bits that ignore case, spacing and punctuation."""
    return _hash(" ".join(_WORD.findall(_fold(text))))


def hash_title(title: str) -> int:
    """64 bits that ignore case and spacing."""
    return _hash("".join(re.sub(r"(?<=\w)[\s_]+(?=\w)", "\0", _fold(title)).replace("’", "'").split()))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
