"""The extract stage: decide what has to be read, and have it read."""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from rich.filesize import decimal

from rebut_pipelines.dumps.authors import AuthorKey
from rebut_pipelines.dumps.checksums import check_checksum, read_checksums
from rebut_pipelines.dumps.discovery import find_dumps, first_kind
from rebut_pipelines.dumps.sources import stat_if_reachable
from rebut_pipelines.extract.catalog import LOGIC_VERSION, Catalog, known_path, read_known
from rebut_pipelines.extract.lookup import SearchDump
from rebut_pipelines.extract.scan import ScanDump
from rebut_pipelines.extract.summary import finish_extraction
from rebut_pipelines.jobs.runner import Runner
from rebut_pipelines.locking import open_store
from rebut_schemas import layout
from rebut_schemas.errors import InputError, StoreError
from rebut_schemas.forgetting import read_ledger
from rebut_schemas.manifests import DumpFile, Extraction, Kind
from rebut_schemas.settings import ExtractSettings
from rebut_schemas.store import Store
from rebut_schemas.web import shown

log = logging.getLogger("rebut")

_WINDOW, _READER_MEMORY = 2 << 30, 1 << 30
_BYTES_A_SECOND = 25e6  # of compressed input; between zstd's speed and bzip2's
_KEPT_SHARE = 0.01  # of a compressed dump stays in the store, generously


@dataclass(frozen=True)
class Request:
    """The user's arguments, checked before the store is touched."""

    files: Mapping[DumpFile, Kind | None] = field(default_factory=dict)
    checksums: Mapping[str, set[str]] = field(default_factory=dict)

    @classmethod
    def check(
        cls,
        store: Store,
        dumps: Iterable[str | os.PathLike[str]],
        settings: ExtractSettings,
        checksums: str | os.PathLike[str] | None,
    ) -> Self:
        known = {dump.file for dump in read_known(store)} if store.exists(layout.INFO) else set()
        files = find_dumps(dumps, known, settings.max_line_mb)
        listed = read_checksums(checksums) if checksums else {}
        if listed and (unlisted := [file.name for file in files if file.name not in listed]):
            listing = shown(str(checksums))
            if len(unlisted) == len(files):
                raise InputError(f"{listing} lists none of these dumps, such as {unlisted[0]}")
            log.warning("%s has no checksum for %s", listing, ", ".join(unlisted))
        return cls(files, listed)


def extract(store: Store, request: Request, settings: ExtractSettings, runner: Runner) -> Extraction:
    """The caller holds the store's lock."""
    job = _Job(store, request, settings, runner)
    new = job.new_files()
    _check_room(store, new)
    # Comments first, and newest first: a dump that is scanned after its askers needs no third read.
    new.sort(key=lambda file: file.name, reverse=True)
    job.read([file for file in new if request.files[file] != "t3"], search=False)
    job.read([file for file in new if request.files[file] == "t3"], search=not job.failures)
    while not job.failures and job.read([], search=True):
        pass
    if job.failures:
        raise type(job.failures[0])("\n".join(map(str, job.failures)))
    extraction = finish_extraction(store, job.catalog)
    for note in extraction.notes:
        log.warning("%s", note)
    return extraction


class _Job:
    def __init__(self, store: Store, request: Request, settings: ExtractSettings, runner: Runner) -> None:
        self._store, self._request, self._settings, self._runner = store, request, settings, runner
        self._scanned: set[str] = set()
        self.catalog = Catalog.read(store)
        self.failures: list[InputError] = []

    def new_files(self) -> list[DumpFile]:
        scans = self.catalog.scans
        done = {
            d.file: d.sha256 for d in self.catalog.known if scans[d.sha256].logic_version == LOGIC_VERSION
        }
        for file in self._request.files.keys() & done.keys():
            check_checksum(file.shown, done[file], self._checksums(file))
        return [file for file in self._request.files if file not in done]

    def read(self, files: list[DumpFile], *, search: bool) -> bool:
        """Scan these files, and with `search` read again the dumps that are asked for. False if idle."""
        self._scanned.update(file.location for file in files)
        searches = []
        for holder in self.catalog.scans.values() if search else ():
            if askers := self.catalog.unanswered(holder):
                if file := self.catalog.readable_file(holder):
                    searches.append((file, holder, askers))
                else:  # deleted, or replaced by another edition, which is then scanned
                    locations = {file.location for file in self.catalog.files(holder)} - self._scanned
                    files = [*files, *filter(None, map(self._other_edition, sorted(locations)))]
                    self._scanned |= locations
        if not files and not searches:
            return False
        settings, key = self._settings, _author_key(self._store)
        tasks: list[ScanDump | SearchDump] = [
            ScanDump(file, settings, key, self._checksums(file), _same_size(self.catalog, file))
            for file in files
        ]
        tasks += [SearchDump(*search, settings, key) for search in searches]
        try:
            _run(self._store, self._runner, tasks)
        except InputError as error:
            self.failures.append(error)
        self.catalog = _forget_moved(self._store)
        return True

    def _other_edition(self, location: str) -> DumpFile | None:
        """What is no dump, such as a file that was emptied to make room, does not replace one."""
        if file := stat_if_reachable(location):
            with suppress(InputError):
                first_kind(file, self._settings.max_line_mb)
                return file
        return None

    def _checksums(self, file: DumpFile) -> set[str]:
        return self._request.checksums.get(file.name, set())


def _same_size(catalog: Catalog, file: DumpFile) -> set[str]:
    return {
        s.sha256 for s in catalog.scans.values() if (s.size, s.logic_version) == (file.size, LOGIC_VERSION)
    }


def _run(store: Store, runner: Runner, tasks: list[ScanDump | SearchDump]) -> None:
    sizes = [task.file.size for task in tasks]
    again = sum(isinstance(task, SearchDump) for task in tasks)
    log.info(
        "extract: %d to scan and %d to search again, %.1f MB", len(tasks) - again, again, sum(sizes) / 1e6
    )
    # A window takes memory only as it fills, and dumps shrink to no less than a thirtieth.
    memory = _READER_MEMORY + min(_WINDOW, 30 * max(sizes))
    runner.run(
        store, "extract", tasks, memory=memory, seconds=sum(task.weight for task in tasks) / _BYTES_A_SECOND
    )


def _forget_moved(store: Store) -> Catalog:
    """Drop the old path of a dump that has moved, or its rows would outlive a new edition at the new one."""
    known = read_known(store)
    copies = Counter(dump.sha256 for dump in known)
    for sha256 in (sha256 for sha256, count in copies.items() if count > 1):
        locations = [dump.file.location for dump in known if dump.sha256 == sha256]
        gone = [location for location in locations if not stat_if_reachable(location)]
        for location in gone if len(gone) < len(locations) else []:
            store.delete(known_path(location))
    return Catalog.read(store)


def _author_key(store: Store) -> AuthorKey:
    key, info = AuthorKey.find(), open_store(store)
    if store.files(layout.KNOWN_DUMPS) or read_ledger(store).authors:
        key.check(info.author_key, store.location)
    store.update(layout.INFO, info.model_copy(update={"author_key": key.fingerprint}))
    return key


def _check_room(store: Store, files: list[DumpFile]) -> None:
    needed = _KEPT_SHARE * sum(file.size for file in files)
    if store.is_local and needed > (free := shutil.disk_usage(store.location).free):
        raise StoreError(
            f"{store.location} has {decimal(free)} free, and these dumps may need {decimal(int(needed))}"
        )
