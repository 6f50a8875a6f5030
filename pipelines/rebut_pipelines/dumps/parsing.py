"""Parsing chosen lines. Each becomes a record or is set aside, unless it is blank."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Raw

from rebut_pipelines.dumps.containers import damaged
from rebut_pipelines.dumps.lines import Block

_ABSENT = Raw()


class Fields(msgspec.Struct, gc=False):
    """The top-level fields that are used. A `Raw` is undecoded JSON, and empty if the field is absent."""

    id: str
    """Without prefix."""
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


_DECODER = msgspec.json.Decoder(Fields, strict=False)
_ID = re.compile(r"(?:t[13]_)?([\w-]+)", re.ASCII)
_NO_NUMBER = dict.fromkeys(("NaN", "Infinity", "-Infinity"))
_PADDING = f"\0\x1a \t\r\n{codecs.BOM_UTF8.decode()}"
_NOT_JSON = "not JSON"


@dataclass(frozen=True, slots=True)
class Malformed:
    line: int
    offset: int
    size: int
    reason: str


class _BadLineError(Exception):
    pass


def parse(
    block: Block, starts: Iterable[int], set_aside: Callable[[Malformed], None] = lambda malformed: None
) -> list[Fields]:
    rows: list[Fields] = []
    number, counted = block.first_line, 0
    for start in sorted(starts):
        line = block.line(start)
        try:
            rows += _parse_line(line)
        except _BadLineError as error:
            number, counted = number + block.data.count(b"\n", counted, start), start
            offset = block.offset + start
            if str(error) == _NOT_JSON and line.lstrip().startswith(b"{") and not line.endswith(b"\n"):
                where = f"in line {number:,}, at byte {offset + len(line):,}"
                raise damaged(block.location, "is cut off", where) from None
            set_aside(Malformed(number, offset, len(line.removesuffix(b"\n")), str(error)))
    return rows


def _parse_line(line: bytes) -> list[Fields]:
    """Usually one record. Two where files were joined without a line break, and none on a blank line."""
    try:
        rows = _DECODER.decode_lines(line)
    except (ValueError, RecursionError):
        rows = list(_parse_leniently(line))
    for row in rows:
        if not (match := _ID.fullmatch(row.id)):
            raise _BadLineError("no usable id")
        if not (row.body or row.title):
            raise _BadLineError("neither a body nor a title")
        # A table of comments and posts together, saved again, gives each the other's fields as null.
        if row.title and bytes(row.body) == b"null" and bytes(row.title) != b"null":
            row.body = _ABSENT
        row.id = match[1]
    return rows


def _parse_leniently(line: bytes) -> Iterator[Fields]:
    """Python's parser takes what msgspec will not: NaN, control characters and lone surrogates."""
    text = line.decode(errors="replace").strip(_PADDING)
    parser = json.JSONDecoder(strict=False, parse_constant=_NO_NUMBER.get)
    while text:
        try:
            record, end = parser.raw_decode(text)
        except (ValueError, RecursionError):
            raise _BadLineError(_NOT_JSON) from None
        text = text[end:].lstrip(_PADDING)
        if not isinstance(record, dict):
            raise _BadLineError("not a JSON object")
        if type(record.get("id")) is int:  # an id of digits alone, re-saved as a number
            record["id"] = str(record["id"])
        whole = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(record, ensure_ascii=False))
        try:
            yield _DECODER.decode(whole)
        except (ValueError, RecursionError):
            field = "created_utc" if isinstance(record.get("id"), str) else "id"
            raise _BadLineError(f"no usable {field}") from None
