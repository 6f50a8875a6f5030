"""The user's table of subreddits and their three category levels (section 3.3)."""

import csv
import io
import re
from pathlib import Path

from rebut_models.text.files import read_text
from rebut_schemas.errors import InputError

Categories = dict[str, tuple[str | None, ...]]

LEVELS = 3
_NAME = re.compile(r"(?:/?r/)?([\w.:-]+)/?", re.IGNORECASE)
_HEADINGS = {"subreddit", "subreddits", "subreddit_name", "name", "sub"}
_PREAMBLE_LINES = 20


def read_categories(path: Path) -> Categories:
    """By lower-cased subreddit. Columns go by position, with or without a header; others are ignored."""
    text = read_text(path)
    lines = [line for line in text.split("\n") if line.strip()]
    delimiter = max(",;\t|", key=lambda mark: sum(mark in line for line in lines))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    categories: Categories = {}
    try:
        for row in reader:
            name, *rest = [cell.strip(" \t\ufeff\xa0") for cell in row] or [""]
            levels = tuple(cell or None for cell in [*rest, *[""] * LEVELS][:LEVELS])
            match = _NAME.fullmatch(name)
            above_table = not categories and reader.line_num <= _PREAMBLE_LINES and not match
            if not any(levels) or (above_table and name) or (not categories and name.lower() in _HEADINGS):
                continue
            if not match:
                raise InputError(f"{path}, line {reader.line_num}: {name!r} is not a subreddit's name")
            if categories.setdefault(match[1].lower(), levels) != levels:
                raise InputError(f"{path}, line {reader.line_num}: {name} was given other categories above")
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not valid CSV ({error})") from None
    if not categories:
        raise InputError(f"{path} has no rows of a subreddit followed by its categories")
    return categories
