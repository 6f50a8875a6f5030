"""From chunks of bytes to blocks of whole lines, none of them parsed yet."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rebut_pipelines.dumps.containers import ZERO_RUN, damaged
from rebut_schemas.errors import DumpError


@dataclass(frozen=True)
class Block:
    """A line is known by where it starts in `data`."""

    location: str
    data: bytes
    size: int
    """How much of `data` is this block's. The rest is the start of a line that the next block has whole."""
    lines: int
    first_line: int
    offset: int

    def starts(self) -> list[int]:
        return [0, *(np.flatnonzero(_breaks(self.data)[: self.size - 1]) + 1).tolist()]

    def starts_around(self, positions: Iterable[int]) -> set[int]:
        """The lines in which these rising positions lie."""
        starts, end = set(), 0
        for position in positions:
            if end <= position < self.size:
                starts.add(self.data.rfind(b"\n", 0, position) + 1)
                end = self.data.find(b"\n", position) + 1 or self.size
        return starts

    def line(self, start: int) -> bytes:
        """With its line break, which only a file's last line can lack."""
        return self.data[start : self.data.find(b"\n", start) + 1 or self.size]


def _breaks(data: bytes) -> np.ndarray:
    return np.equal(np.frombuffer(data, np.uint8), ord("\n"))


def split_lines(
    chunks: Iterable[bytes], location: str, max_line: int, *, counted: bool = True
) -> Iterator[Block]:
    """A file that has been checked once need not have its lines counted again."""
    tail, line, offset = b"", 1, 0
    for chunk in chunks:
        data = tail + chunk
        _refuse_zeros(data, location, line)
        size = data.rfind(b"\n", len(tail)) + 1
        if (data.find(b"\n", len(tail)) if size else len(data)) > max_line:
            raise DumpError(
                f"{location}: line {line:,} is longer than {max_line >> 20} MiB (extract.max_line_mb); "
                "a dump has one JSON object a line"
            )
        if size:
            lines = int(np.count_nonzero(_breaks(chunk))) if counted else 0
            yield Block(location, data, size, lines, line, offset)
            line, offset = line + lines, offset + size
        tail = data[size:]
    if tail:
        yield Block(location, tail, len(tail), 1, line, offset)


def _refuse_zeros(data: bytes, location: str, first_line: int) -> None:
    if 0 in data[:: len(ZERO_RUN)] and (at := data.find(ZERO_RUN)) >= 0:
        line = first_line + data.count(b"\n", 0, at)
        raise damaged(location, "has a run of zeros, like an unfinished download,", f"in line {line:,}")
