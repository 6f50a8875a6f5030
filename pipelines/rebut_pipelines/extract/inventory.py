"""Looking after the dumps that a store knows: which may be deleted, and taking one back."""

import glob
import logging
import os
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pydantic import BaseModel

from rebut_pipelines.dumps.sources import stat_if_reachable
from rebut_pipelines.extract import parts
from rebut_pipelines.extract.catalog import Catalog, known_path, read_known
from rebut_schemas.errors import InputError
from rebut_schemas.manifests import DumpFile, Kind, KnownDump, LineCounts
from rebut_schemas.months import add_months
from rebut_schemas.store import Store, resolve
from rebut_schemas.web import is_http, shown

log = logging.getLogger("rebut")


class DumpStatus(BaseModel):
    location: str
    """Without a URL's password or query."""
    sha256: str
    kinds: list[Kind]
    months: list[str]
    counts: LineCounts
    replies: int
    cmv_rows: int
    set_aside: list[str]
    """The Parquet files that list its malformed lines."""
    present: bool
    """Whether the file is still there, unchanged."""
    needed: bool
    """False once the comments of its last month and the month after are extracted."""


def dump_statuses(store: Store) -> list[DumpStatus]:
    catalog = Catalog.read(store)
    commented = [scan for scan in catalog.scans.values() if "t1" in scan.kinds]
    statuses = []
    for dump in catalog.known:
        scan = catalog.scans[dump.sha256]
        # One subreddit's history does not stand for a month of the whole site.
        peers = [s for s in commented if len(s.months) == 1 or s.subreddit in (None, scan.subreddit)]
        asking = {add_months(month, step) for month in scan.months[-1:] for step in (0, 1)}
        statuses.append(
            DumpStatus(
                location=dump.file.shown,
                sha256=dump.sha256,
                kinds=scan.kinds,
                months=scan.months,
                counts=scan.counts,
                replies=scan.rows(parts.REPLIES),
                cmv_rows=scan.rows(parts.CMV),
                set_aside=[f"{store.location}/{p.path}" for p in scan.parts if p.table == parts.MALFORMED],
                present=stat_if_reachable(dump.file.location) == dump.file,
                needed=bool(catalog.unanswered(scan) or asking - {m for s in peers for m in s.months}),
            )
        )
    return statuses


def identify(store: Store, dump: str | os.PathLike[str]) -> list[KnownDump]:
    """The known dumps that an argument means: a path, folder, glob, file name or the start of a hash."""
    known, text, location = read_known(store), os.fspath(dump), resolve(dump)
    if text and (found := [d for d in known if f"{d.file.location}/".startswith(f"{location}/")]):
        return found
    is_hash = len(text) >= 8
    found = [
        d for d in known if text in (d.file.name, d.file.shown) or (is_hash and d.sha256.startswith(text))
    ]
    if not found and (found := [d for d in known if _matches(d.file, text, location)]):
        return found
    if not found:
        raise InputError(f"{shown(text)} is not a dump of this store; `rebut status` lists them")
    if len({d.sha256 for d in found}) > 1:
        choices = " or ".join(f"{d.file.shown} ({d.sha256[:12]})" for d in found)
        raise InputError(f"{text} may mean {choices}; give the whole path, or the hash")
    return found


def _matches(file: DumpFile, pattern: str, resolved: str) -> bool:
    """Against what the store knows, since the files may be gone. A URL's `?` is no wildcard."""
    if is_http(pattern) or not glob.has_magic(pattern):
        return False
    return PurePosixPath(file.location).match(resolved) if "/" in pattern else fnmatchcase(file.name, pattern)


def take_back(store: Store, dumps: list[KnownDump]) -> None:
    for location in {dump.file.location for dump in dumps}:
        store.delete(known_path(location))
    removed = {dump.sha256: dump.file.shown for dump in dumps}
    for copy in read_known(store):
        if copy.sha256 in removed:
            log.warning(
                "The rows of %s stay, because %s is a copy of it; `rebut remove %s` takes back all copies",
                removed[copy.sha256],
                copy.file.shown,
                copy.sha256[:12],
            )
