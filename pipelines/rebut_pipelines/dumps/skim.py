"""From chunks of bytes to skimmed records: each line's few useful fields, found but not yet decoded."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Raw

from rebut_pipelines.dumps.containers import ZERO_RUN, damaged
from rebut_schemas.errors import DumpError

_ABSENT = Raw()


class Skim(msgspec.Struct, gc=False, omit_defaults=True):
    """A line's top-level fields. A `Raw` is a view of the JSON bytes, and empty if the field is absent."""

    id: str
    created_utc: Annotated[float, msgspec.Meta(ge=0, lt=1e10)]
    body: Raw = _ABSENT
    title: Raw = _ABSENT
    selftext: Raw = _ABSENT
    author: Raw = _ABSENT
    subreddit: Raw = _ABSENT
    parent_id: Raw = _ABSENT
    link_id: Raw = _ABSENT
    score: Raw = _ABSENT
    distinguished: Raw = _ABSENT
    retrieved_on: Raw = _ABSENT
    retrieved_utc: Raw = _ABSENT
    removed_by_category: Raw = _ABSENT
    meta: Raw = msgspec.field(default=_ABSENT, name="_meta")


DECODER = msgspec.json.Decoder(Skim, strict=False)
_ID = re.compile(r"(?:t[13]_)?([0-9a-z]+)", re.IGNORECASE)
_NO_NUMBER = dict.fromkeys(("NaN", "Infinity", "-Infinity"))


@dataclass(frozen=True, slots=True)
class Malformed:
    line: int
    offset: int
    size: int
    reason: str


@dataclass(frozen=True, slots=True)
class Block:
    """The records of a run of whole lines."""

    rows: list[Skim]
    ids: str
    """Their ids, without prefix, separated by spaces."""
    bodies: list[Raw]
    posts: int
    size: int


def skim(
    chunks: Iterable[bytes], location: str, max_line: int, set_aside: Callable[[Malformed], None]
) -> Iterator[Block]:
    """Every line becomes a record or is set aside, unless it is blank."""
    tail, line, offset = b"", 1, 0
    for chunk in chunks:
        start, end = chunk.find(b"\n") + 1, chunk.rfind(b"\n") + 1
        if len(tail) + (start or len(chunk)) > max_line:
            _refuse_zeros(tail + chunk, location, line)
            raise DumpError(
                f"{location}: line {line:,} is longer than {max_line >> 20} MiB (extract.max_line_mb); "
                "a dump has one JSON object a line"
            )
        if not end:
            tail += chunk
            continue
        # Only the line that straddles two chunks is copied.
        first, rest = tail + chunk[:start], memoryview(chunk)[start:end]
        block = _skim_clean(first, rest)
        yield block or _skim_line_by_line(first + rest, location, line, offset, set_aside)
        line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        offset += len(first) + len(rest)
        tail = chunk[end:]

    def last_line(malformed: Malformed) -> None:
        if malformed.reason == "not JSON" and tail.lstrip().startswith(b"{"):
            raise damaged(location, "is cut off", f"in line {line:,}, at byte {offset + len(tail):,}")
        set_aside(malformed)

    if tail:
        yield _skim_line_by_line(tail, location, line, offset, last_line)


def _block(rows: list[Skim], size: int) -> Block:
    bodies = [row.body for row in rows]
    posts = 0 if all(bodies) else sum(1 for row in rows if row.title and not row.body)
    return Block(rows, " ".join([row.id for row in rows]), bodies, posts, size)


def _skim_clean(first: bytes, rest: memoryview) -> Block | None:
    """The fast path, for a block in which nothing is unusual."""
    try:
        block = _block(DECODER.decode_lines(first) + DECODER.decode_lines(rest), len(first) + len(rest))
    except (ValueError, RecursionError):
        return None
    odd_ids = not block.ids.replace(" ", "").isalnum() or block.ids.count(" ") != len(block.rows) - 1
    odd_kinds = not all(block.bodies) and block.posts != sum(not body for body in block.bodies)
    return None if odd_ids or odd_kinds else block


def _skim_line_by_line(
    data: bytes, location: str, first_line: int, offset: int, set_aside: Callable[[Malformed], None]
) -> Block:
    _refuse_zeros(data, location, first_line)
    rows: list[Skim] = []
    for number, line in enumerate(data.split(b"\n"), first_line):
        try:
            rows += _skim_line(line)
        except _BadLineError as error:
            set_aside(Malformed(number, offset, len(line), str(error)))
        offset += len(line) + 1
    return _block(rows, len(data))


def _refuse_zeros(data: bytes, location: str, first_line: int) -> None:
    if (at := data.find(ZERO_RUN)) >= 0:
        line = first_line + data.count(b"\n", 0, at)
        raise damaged(location, "has a run of zeros, like an unfinished download,", f"in line {line:,}")


class _BadLineError(Exception):
    pass


def _skim_line(line: bytes) -> list[Skim]:
    """Usually one record. Two where files were joined without a line break, and none on a blank line."""
    try:
        rows = DECODER.decode_lines(line)
    except (ValueError, RecursionError):
        rows = list(_skim_leniently(line))
    for row in rows:
        if not (match := _ID.fullmatch(row.id)):
            raise _BadLineError("no usable id")
        if not (row.body or row.title):
            raise _BadLineError("neither a body nor a title")
        row.id = match[1]
    return rows


def _skim_leniently(line: bytes) -> Iterator[Skim]:
    """Python's parser takes what msgspec will not: NaN, control characters and lone surrogates."""
    padding = f"\0\x1a \t\r{codecs.BOM_UTF8.decode()}"
    text = line.decode(errors="replace").strip(padding)
    parser = json.JSONDecoder(strict=False, parse_constant=_NO_NUMBER.get)
    while text:
        try:
            record, end = parser.raw_decode(text)
        except (ValueError, RecursionError):
            raise _BadLineError("not JSON") from None
        text = text[end:].lstrip(padding)
        if not isinstance(record, dict):
            raise _BadLineError("not a JSON object")
        if type(record.get("id")) is int:  # an id of digits alone, re-saved as a number
            record["id"] = str(record["id"])
        whole = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(record, ensure_ascii=False))
        try:
            yield DECODER.decode(whole)
        except (ValueError, RecursionError):
            field = "created_utc" if isinstance(record.get("id"), str) else "id"
            raise _BadLineError(f"no usable {field}") from None
