"""The byte search that picks the few records worth decoding."""

import re
from collections.abc import Iterator

from msgspec import Raw

from rebut_models.ftfy.marker import NEEDLES, has_marker
from rebut_pipelines.dumps.records import text_of
from rebut_pipelines.dumps.skim import Block, Skim

_MARKER_BYTES = re.compile(b"|".join(map(re.escape, NEEDLES)))
_CMV_BYTES = re.compile(b'"changemyview"')


def ftfy_replies(block: Block) -> Iterator[Skim]:
    """Bytes are searched loosely, because escapes hide word boundaries; the decoded text decides."""
    for index in _matching(block.bodies, _MARKER_BYTES):
        if has_marker(text_of(block.bodies[index]) or ""):
            yield block.rows[index]


def cmv_rows(block: Block) -> Iterator[Skim]:
    for index in _matching([row.subreddit for row in block.rows], _CMV_BYTES):
        yield block.rows[index]


def _matching(values: list[Raw], pattern: re.Pattern[bytes]) -> Iterator[int]:
    """One search of all the values. Valid JSON holds no NUL, so counting those tells which one matched."""
    joined = b"\0".join(values).lower()
    index = position = 0
    while match := pattern.search(joined, position):
        index += joined.count(b"\0", position, match.start())
        yield index
        position = joined.find(b"\0", match.end())
        if position < 0:
            return
