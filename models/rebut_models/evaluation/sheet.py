"""A blind rating sheet for a human study, and its key."""

import csv
import io
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rebut_schemas.errors import InputError, SettingsError
from rebut_schemas.evaluation import SheetKey, SheetRow
from rebut_schemas.keys import key_of

log = logging.getLogger("rebut")

ROW, RANK = "row", "rank"
SCALE = 5


@dataclass(frozen=True)
class Item:
    """One input, and each system's answer to it."""

    id: str
    input: str
    outputs: Mapping[str, str]


@dataclass(frozen=True)
class Sheet:
    """Where a sheet goes, how many inputs it draws, and the seed of the draw and the order."""

    path: Path
    size: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        if self.size < 1:
            raise SettingsError(f"a rating sheet needs at least 1 input, not {self.size}")
        if self.path.suffix.lower() != ".csv":
            raise InputError(f"{self.path}: a rating sheet is a CSV file, so end its name with .csv")
        if not self.path.parent.is_dir():
            raise InputError(f"{self.path} cannot be written: there is no folder {self.path.parent}")

    @property
    def key_path(self) -> Path:
        return self.path.with_suffix(".key.json")

    def write(self, items: Sequence[Item], aspects: Sequence[str], *, ranked: bool = False) -> None:
        """A row for each output. An input's outputs stand together, in an order of their own.

        Name aspects in lower case with `_` for spaces, as a filled sheet's columns are read.
        """
        shuffler = random.Random(self.seed)
        drawn = shuffler.sample(items, min(self.size, len(items)))
        # In every row's name, so that a sheet cannot be scored with another's key.
        mark = key_of(drawn, aspects, ranked, self.seed)[:6]
        columns = [*aspects, *[RANK] * ranked]
        table, rows = [[ROW, "item", "input", "output", *columns]], dict[str, SheetRow]()
        for number, item in enumerate(drawn, 1):
            for system in shuffler.sample(list(item.outputs), len(item.outputs)):
                name = f"row-{mark}-{len(table)}"
                rows[name] = SheetRow(item=item.id, system=system)
                texts = [_as_text(item.input), _as_text(item.outputs[system])]
                table.append([name, str(number), *texts, *[""] * len(columns)])
        systems = list(dict.fromkeys(system for item in drawn for system in item.outputs))
        key = SheetKey(
            aspects=list(aspects), scale=SCALE, ranked=ranked, systems=systems, seed=self.seed, rows=rows
        )
        text = io.StringIO()
        csv.writer(text).writerows(table)
        # Without the byte order mark, Excel would not read the file as UTF-8.
        sheet = text.getvalue().encode("utf-8-sig")
        _write_new({self.key_path: key.model_dump_json(indent=1).encode(), self.path: sheet})
        log.info("Wrote the rating sheet %s. Keep its key, %s, from the raters.", self.path, self.key_path)


def _as_text(text: str) -> str:
    """Inside curly quotes, nothing is taken for a formula, a number or a date."""
    visible = "".join(char for char in " ".join(text.split()) if char.isprintable())
    return f"“{visible}”"


def _write_new(files: Mapping[Path, bytes]) -> None:
    try:
        for path, data in files.items():
            if path.exists() and path.read_bytes() != data:
                raise InputError(f"{path} exists and may be part of a study; give the sheet another name")
        for path, data in files.items():
            path.write_bytes(data)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be written: {error.strerror}") from error
