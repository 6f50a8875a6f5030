"""The dumps that a store knows, and which of them has yet to be searched for which."""

import fnmatch
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

from rebut_pipelines.dumps.sources import stat_if_reachable
from rebut_pipelines.extract.parts import WANTED
from rebut_schemas import layout
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import DumpFile, KnownDump, Part, Scan
from rebut_schemas.store import Store

LOGIC_VERSION = 1
"""Rises when the same dump would give other raw rows."""


def known_path(location: str) -> str:
    return f"{layout.KNOWN_DUMPS}/{key_of(location)}.json"


def scan_path(sha256: str) -> str:
    return f"{layout.SCANS}/{sha256}.json"


def lookup_prefix(holder: Scan) -> str:
    return f"{layout.LOOKUPS}/{holder.sha256[:20]}-"


def lookup_path(holder: Scan, asker: Scan) -> str:
    return f"{lookup_prefix(holder)}{asker.sha256[:20]}.json"


def questions(holder: Scan, asker: Scan) -> list[Part]:
    """The parts that list what `asker`'s replies need and `holder` may have."""
    # A subreddit's whole history is not read again for the sake of another subreddit.
    apart = len(holder.months) > 1 and holder.subreddit and asker.subreddit not in (None, holder.subreddit)
    if apart or holder.sha256 == asker.sha256:
        return []
    tables, months = {WANTED[kind] for kind in holder.kinds}, set(holder.months)
    return [part for part in asker.parts if part.table in tables and part.month in months]


def read_known(store: Store) -> list[KnownDump]:
    # A file manager leaves files of its own in any folder that it shows.
    paths = fnmatch.filter(store.files(layout.KNOWN_DUMPS), f"{layout.KNOWN_DUMPS}/[!.]*.json")
    with ThreadPoolExecutor(8) as pool:
        known = pool.map(lambda path: store.read(path, KnownDump), paths)
        return sorted(known, key=lambda dump: dump.file.location)


@dataclass(frozen=True)
class Catalog:
    known: list[KnownDump]
    scans: dict[str, Scan]
    lookups: frozenset[str]

    @classmethod
    def read(cls, store: Store) -> Self:
        known = read_known(store)
        hashes = sorted({dump.sha256 for dump in known})
        with ThreadPoolExecutor(8) as pool:
            scans = {scan.sha256: scan for scan in pool.map(lambda h: store.read(scan_path(h), Scan), hashes)}
        return cls(known, scans, frozenset(store.files(layout.LOOKUPS)))

    def askers(self, holder: Scan) -> Iterator[Scan]:
        return (asker for asker in self.scans.values() if questions(holder, asker))

    def unanswered(self, holder: Scan) -> list[Scan]:
        return [asker for asker in self.askers(holder) if lookup_path(holder, asker) not in self.lookups]

    def files(self, scan: Scan) -> list[DumpFile]:
        return [dump.file for dump in self.known if dump.sha256 == scan.sha256]

    def readable_file(self, scan: Scan) -> DumpFile | None:
        """A file that still holds the dump, unchanged."""
        return next((file for file in self.files(scan) if stat_if_reachable(file.location) == file), None)
