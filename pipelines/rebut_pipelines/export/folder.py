"""The folder that an export goes to. Only what an earlier export wrote there is ever replaced."""

import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rebut_schemas.errors import InputError
from rebut_schemas.retrieval import RETRIEVED_DATASETS
from rebut_schemas.store import cause_of
from rebut_schemas.tables import DATASETS, SPLITS

CARD = "README.md"

_DRAFTS = ".rebut-export"
_UNSPLIT = "all"
_FOLDERS = [*DATASETS, *RETRIEVED_DATASETS]
_DATA_FILE = re.compile(rf"({'|'.join([*SPLITS, _UNSPLIT])})-[0-9]{{5,}}-[0-9a-f]{{16}}\.parquet")


def data_file(dataset: str, split: str | None, number: int, version: str) -> str:
    """`datasets` keys its cache by the names in the card, so another version must have other names."""
    return f"{dataset}/{split or _UNSPLIT}-{number:05}-{version}.parquet"


def sealed(card: bytes) -> bytes:
    """With a last line by which a later export knows that the card is its own, and unedited."""
    return card + f"<!-- rebut export {hashlib.sha256(card).hexdigest()[:16]} -->\n".encode()


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives a folder to write in. What it holds takes the older export's place only once it is whole."""
    is_new, drafts = not folder.exists(), folder / _DRAFTS
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            older = _older_export(folder)
            shutil.rmtree(drafts, ignore_errors=True)  # of a run that was killed
            try:
                drafts.mkdir()
                yield drafts
                _swap(drafts, folder, older)
            finally:
                shutil.rmtree(drafts, ignore_errors=True)
    except OSError as error:
        cause = "it is a file" if folder.is_file() else cause_of(error)
        raise InputError(f"cannot export to {folder}: {cause}") from None
    finally:
        if is_new:
            _remove_if_empty(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The folder itself is locked, so that no lock file is left in it."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no such lock
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _visible(folder: Path) -> list[Path]:
    """Hidden entries, such as the .git of a clone from the Hub, are left alone."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _older_export(folder: Path) -> set[Path]:
    files = set()
    for entry in _visible(folder):
        is_dataset = entry.name in _FOLDERS and entry.is_dir() and not entry.is_symlink()
        for path in _visible(entry) if is_dataset else [entry]:
            if not (path.is_file() and (_DATA_FILE.fullmatch(path.name) if is_dataset else _is_card(path))):
                raise InputError(
                    f"{folder} holds {str(path.relative_to(folder))!r}, which is not as an export wrote it; "
                    "move that away, or give a new or empty folder"
                )
            files.add(path)
    return files


def _is_card(path: Path) -> bool:
    if path.name != CARD:
        return False
    card = path.read_bytes()
    return sealed(card[: -len(sealed(b""))]) == card


def _swap(drafts: Path, folder: Path, older: set[Path]) -> None:
    """The card names every file, so whenever this stops `datasets` finds one whole version."""
    names = [*(path.relative_to(drafts) for path in drafts.glob("*/*")), Path(CARD)]
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (drafts / name).replace(folder / name)
    for path in older - {folder / name for name in names}:
        path.unlink()
    for dataset in _FOLDERS:
        _remove_if_empty(folder / dataset)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
