"""Records from a JSON or CSV file, however an editor or a spreadsheet saved it."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Set
from pathlib import Path

from rebut_schemas.errors import InputError

Record = dict[str, object]

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 20
_JSON_GAP = re.compile(r"[\s,\[\]\ufeff]*")
_JSON_START = re.compile(r"[\s\[]*\{")


def read_records(path: Path, is_header: Callable[[Set[str]], bool], wanted: str) -> list[tuple[int, Record]]:
    """Each record with the line that it starts on. Keys are in lower case, with `_` for spaces.

    A table starts at the first row whose names satisfy `is_header`; `wanted` describes that row.
    """
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty")
    if _JSON_START.match(text):
        return list(_json_records(path, text))
    lines = io.StringIO(text).readlines()
    for skipped, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        for delimiter in _DELIMITERS:
            header = [_key(cell) for cell in line.split(delimiter)]
            if is_header(set(header)):
                return list(_table_records(path, lines, skipped, delimiter))
    raise InputError(f"{path} is neither JSON lines nor a CSV file with the columns {wanted}")


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    # Windows saves "Unicode text" as UTF-16, and Excel saves plain CSV as Windows-1252.
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if is_utf16 else ("utf-8-sig", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    raise InputError(f"{path} is not text in UTF-8; unpack it, or save it as CSV or JSON lines")


def _key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().strip("\"'").strip().lower())


def _json_records(path: Path, text: str) -> Iterator[tuple[int, Record]]:
    """Objects one after another: one a line, indented over several, or in a list."""
    decoder, start, end, line = json.JSONDecoder(strict=False), 0, 0, 1
    while (gap := _JSON_GAP.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {line}: not valid JSON ({error.msg})") from error
        if not isinstance(value, dict):
            raise InputError(f"{path}, line {line}: not a JSON object")
        yield line, {_key(key): item for key, item in value.items()}


def _table_records(
    path: Path, lines: list[str], skipped: int, delimiter: str
) -> Iterator[tuple[int, Record]]:
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        header = [_key(cell) for cell in next(reader)]
        if twice := sorted({name for name in header if name and header.count(name) > 1}):
            raise InputError(f"{path}, line {line}: two columns are named {twice[0]}")
        line += 1
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; "
                    f"put text that holds {delimiter!r} in double quotes"
                )
            # Files joined end to end repeat their header.
            if (
                any(cell.strip() for cell in cells)
                and [_key(cell.lstrip("\ufeff")) for cell in cells] != header
            ):
                yield line, dict(zip(header, cells + [""] * len(header), strict=False))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: not valid CSV ({error}); check its double quotes") from error
