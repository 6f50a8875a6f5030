"""Scoring filled rating sheets, one from each rater."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from pydantic import ValidationError

from rebut_models.evaluation.agreement import krippendorff_alpha
from rebut_models.evaluation.resampling import estimate, mean
from rebut_models.evaluation.sheet import RANK, ROW
from rebut_models.text.files import read_records, read_text
from rebut_schemas.errors import InputError
from rebut_schemas.evaluation import AspectScores, Ratings, SheetKey

Filled = dict[tuple[str, str], int]  # by row and aspect

_WHOLE_NUMBER = re.compile(r"'?\+?(\d{1,9})(?:[.,]0{1,2})?")


def score_sheets(paths: Sequence[Path], key_path: Path) -> Ratings:
    if not paths:
        raise InputError("give at least one filled sheet")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a sheet is given twice, which would count as two raters who agree")
    key = _read_key(key_path)
    sheets = [_read_sheet(path, key) for path in paths]
    aspects = {aspect: _score_aspect(aspect, sheets, key) for aspect in _highest(key)}
    return Ratings(raters=len(sheets), systems=key.systems, aspects=aspects)


def _score_aspect(aspect: str, sheets: Sequence[Filled], key: SheetKey) -> AspectScores:
    units = {row: [sheet[row, aspect] for sheet in sheets if (row, aspect) in sheet] for row in key.rows}
    by_system = {
        system: [fmean(unit) for row, unit in units.items() if unit and key.rows[row].system == system]
        for system in key.systems
    }
    given = sum(map(len, units.values()))
    return AspectScores(
        ratings=given,
        blank=len(sheets) * len(units) - given,
        alpha=krippendorff_alpha(units.values()),
        means={system: estimate(mean(values)) for system, values in by_system.items() if values},
        items={system: len(values) for system, values in by_system.items()},
    )


def _highest(key: SheetKey) -> dict[str, int]:
    """Each column that raters fill, with its highest value."""
    return dict.fromkeys(key.aspects, key.scale) | ({RANK: len(key.systems)} if key.ranked else {})


def _read_key(path: Path) -> SheetKey:
    try:
        return SheetKey.model_validate_json(read_text(path))
    except ValidationError as error:
        if any(problem["loc"] == ("format_version",) for problem in error.errors()):
            raise InputError(f"{path} has a newer format; upgrade rebut to read it") from None
        raise InputError(f"{path} is not the key of a rating sheet, whose name ends in .key.json") from None


def _read_sheet(path: Path, key: SheetKey) -> Filled:
    highest, filled, seen = _highest(key), Filled(), set[str]()
    wanted = [ROW, *highest]
    for line, record in read_records(path, lambda names: names >= set(wanted), ", ".join(wanted)):
        row, where = _cell(record.get(ROW)).lower(), f"{path}, line {line}"
        if row not in key.rows:
            raise InputError(f"{where}: the key has no row {row!r}; is it this sheet's key?")
        if row in seen:
            raise InputError(f"{where}: {row} is there twice; give each rater's sheet as its own file")
        seen.add(row)
        for aspect, top in highest.items():
            if cell := _cell(record.get(aspect)):
                number = _WHOLE_NUMBER.fullmatch(cell)
                if not (number and 1 <= int(number[1]) <= top):
                    raise InputError(f"{where}: {aspect} is {cell!r}; give 1 to {top}, or leave it empty")
                filled[row, aspect] = int(number[1])
    if not filled:
        raise InputError(f"{path} has no rating filled in")
    return filled


def _cell(value: object) -> str:
    return "" if value is None else str(value).strip()
