"""From what the user typed to files of articles, each under the name of its source."""

import logging
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from rebut_pipelines.dumps.discovery import expand
from rebut_pipelines.dumps.sources import open_source, stat
from rebut_pipelines.evidence.formats import read_articles
from rebut_schemas.errors import DamagedDumpError, DumpError, InputError
from rebut_schemas.manifests import DumpFile
from rebut_schemas.store import resolve
from rebut_schemas.web import shown

log = logging.getLogger("rebut")

_NAMED = re.compile(r"(\w[\w .-]*)=(.*)", re.DOTALL)
# In a folder, a file that holds no articles is passed over, unless its name promises some.
_PROMISING = re.compile(r".*\.(jsonl|ndjson|warc)(\.(gz|bz2|xz|zst))?|.*\.xml\.(gz|bz2|xz|zst)", re.I)


def source_name(file: DumpFile) -> str:
    """The file's name up to its first dot, date or serial number, so that a series is one source."""
    return re.split(r"\.|[-_ ]\d", file.name.lstrip("."))[0].lower() or "articles"


def find_files(
    arguments: Iterable[str | os.PathLike[str]], known: Collection[DumpFile]
) -> dict[DumpFile, str | None]:
    """Each file with the name that the user gave it, if any. Known files are not opened."""
    found: dict[DumpFile, str | None] = {}
    for argument in arguments:
        name, path = None, os.fspath(argument)
        if isinstance(argument, str) and (named := _NAMED.fullmatch(path)) and not os.path.exists(path):
            name, path = named[1].strip(), named[2]
        if not path:
            raise InputError("a source's path is empty")
        for file in _files_at(resolve(path), known):
            if name and found.get(file) not in (None, name):
                raise InputError(f"{file.shown} is given both as {found[file]} and as {name}")
            found[file] = name or found.get(file)
    return found


def _files_at(location: str, known: Collection[DumpFile]) -> list[DumpFile]:
    named, files = stat(location), []
    for file in [named] if named else expand(location):
        try:
            if file not in known:
                # Damage is the scan's to report, beside the other files' work.
                with suppress(DamagedDumpError), open_source(file.location, hashed=False) as source:
                    next(read_articles(source), None)
            files.append(file)
        except DumpError as error:
            if named or _PROMISING.fullmatch(file.name):
                raise
            log.info("Passed over: %s", error)
    if not files:
        raise InputError(f"{shown(location)} holds no MediaWiki XML dump, WARC or JSONL articles")
    return files
