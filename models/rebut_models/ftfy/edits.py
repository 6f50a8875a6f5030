"""Word alignment, and what the paper derives from it: the edit sequence (4.2) and copy labels (4.3)."""

import re
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import LCSseq

Alignment = list[tuple[int, int]]

_DELETE = re.compile(r"DELETE-([1-9][0-9]{0,8})")
# A writer's own "DELETE-2" gets a backslash in front, and so does one that has backslashes already.
_LOOKALIKE = re.compile(r"\\*DELETE-[0-9]+")
# The longest common subsequence takes quadratic time and memory, so longer texts go block by block.
_BLOCK = 2000


def align_words(original: Sequence[str], edited: Sequence[str]) -> Alignment:
    """Rising index pairs of the copied tokens. A token whose case changed counts as replaced."""
    numbers: dict[str, int] = {}  # RapidFuzz would compare hashes of strings, which vary between runs
    source, target = ([numbers.setdefault(t, len(numbers)) for t in side] for side in (original, edited))
    alignment: Alignment = []
    i = j = 0
    while i < len(source) and j < len(target):
        blocks = LCSseq.editops(source[i : i + _BLOCK], target[j : j + _BLOCK]).as_matching_blocks()
        found = [(i + block.a + n, j + block.b + n) for block in blocks for n in range(block.size)]
        if max(len(source) - i, len(target) - j) <= _BLOCK:
            return alignment + found
        # Matches near a block's end may be there only because it ends, so the next block redoes them.
        sure = [(a, b) for a, b in found if max(a - i, b - j) < _BLOCK // 2] or found[:1]
        alignment += sure
        i, j = (sure[-1][0] + 1, sure[-1][1] + 1) if sure else (i, j)
        if len(sure) < _BLOCK // 20:  # unrelated stretches: move on, so that the cost stays linear
            i, j = i + _BLOCK // 4, j + _BLOCK // 4
    return alignment


def gaps(alignment: Alignment, original_length: int, edited_length: int) -> Iterator[tuple[slice, slice]]:
    """The tokens on each side that lie before each copied token, and last those after all of them."""
    i = j = 0
    for next_i, next_j in [*alignment, (original_length, edited_length)]:
        yield slice(i, next_i), slice(j, next_j)
        i, j = next_i + 1, next_j + 1


def copy_labels(original: Sequence[str], alignment: Alignment) -> list[int]:
    """1 for each token of the original that the rewrite copies, and 0 for the others."""
    copied = {i for i, _ in alignment}
    return [int(i in copied) for i in range(len(original))]


def edit_sequence(original: Sequence[str], edited: Sequence[str], alignment: Alignment) -> list[str]:
    """The original's tokens, each replaced run followed by DELETE-N and then by the new tokens."""
    edits: list[str] = []
    for old, new in gaps(alignment, len(original), len(edited)):
        if deleted := original[old]:
            edits += [*map(_escape, deleted), f"DELETE-{len(deleted)}"]
        edits += map(_escape, [*edited[new], *original[old.stop : old.stop + 1]])
    return edits


def apply_edits(edits: Sequence[str]) -> list[str]:
    """The tokens that an edit sequence leaves. A generator's DELETE-N that reaches too far deletes all."""
    tokens: list[str] = []
    for edit in edits:
        if instruction := _DELETE.fullmatch(edit):
            del tokens[-int(instruction[1]) :]
        else:
            tokens.append(edit.removeprefix("\\") if _LOOKALIKE.fullmatch(edit) else edit)
    return tokens


def _escape(token: str) -> str:
    return "\\" + token if _LOOKALIKE.fullmatch(token) else token
