"""The byte searches that pick the few lines worth parsing.

They are loose, because JSON's escapes hide word boundaries and nested objects repeat keys: parsing decides.
Hyperscan outruns the decompressor, and leaves Python's lock to it meanwhile.
"""

import re
from collections.abc import Iterable
from itertools import repeat

import hyperscan

from rebut_models.ftfy.marker import MARKER_BYTES, has_marker
from rebut_pipelines.dumps.lines import Block
from rebut_pipelines.dumps.parsing import Fields
from rebut_pipelines.dumps.records import text_of

_CMV = b'"changemyview"'
_MARKER = re.compile(b"|".join(MARKER_BYTES), re.IGNORECASE)

_ID_VALUE = re.compile(rb'\s*:\s*"?(?:t[13]_)?([\w-]+)')


class _Patterns:
    def __init__(self, patterns: list[bytes], flags: int) -> None:
        self._database = hyperscan.Database()
        self._database.compile(expressions=patterns, flags=flags)

    def ends(self, block: Block) -> list[int]:
        ends: list[int] = []
        self._database.scan(block.data, lambda pattern, start, end, flags, context: ends.append(end))
        return ends


class ContentSearch:
    def __init__(self) -> None:
        self._patterns = _Patterns([*MARKER_BYTES, _CMV], hyperscan.HS_FLAG_CASELESS)

    def candidates(self, block: Block) -> set[int]:
        """The lines that may be FTFY replies, or from r/ChangeMyView."""
        return block.starts_around(sorted(end - 1 for end in self._patterns.ends(block)))


def is_ftfy_reply(row: Fields) -> bool:
    return bool(_MARKER.search(bytes(row.body))) and has_marker(text_of(row.body) or "")


def is_cmv(row: Fields) -> bool:
    return bytes(row.subreddit).lower() == _CMV


class IdSearch:
    def __init__(self, ids: Iterable[str]) -> None:
        """The ids are without prefix."""
        self._keys = _Patterns([b'"id"'], 0)
        self._wanted = {name.encode() for name in ids}

    def candidates(self, block: Block) -> set[int]:
        """The lines that may be the records with these ids."""
        ends = self._keys.ends(block)
        values = map(_ID_VALUE.match, repeat(block.data), ends)
        hits = [end for end, value in zip(ends, values, strict=True) if value and value[1] in self._wanted]
        return block.starts_around(hits)
