"""Finding records by id: a reply's parent, or another retrieval of the reply itself."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import partial

from rebut_pipelines.dumps.authors import AuthorKey
from rebut_pipelines.dumps.reader import read_blocks
from rebut_pipelines.dumps.records import Record, full_id, to_record
from rebut_pipelines.dumps.skim import Skim
from rebut_pipelines.dumps.sources import open_source
from rebut_pipelines.extract.catalog import lookup_path, questions
from rebut_pipelines.extract.parts import COPIES, PartWriter
from rebut_pipelines.jobs.lanes import Progress
from rebut_schemas.errors import DumpError
from rebut_schemas.manifests import DumpFile, Lookup, Scan
from rebut_schemas.settings import ExtractSettings
from rebut_schemas.store import Store

Finder = Callable[[Set[str]], Iterator[Skim]]
"""Gives a dump's records that have these ids, which are without prefix."""


def find_records(find: Finder, wanted: Mapping[str, object], key: AuthorKey) -> Iterator[Record]:
    if wanted:
        # Comments and posts number separately, so the prefix has the last word.
        rows = find({name[3:] for name in wanted})
        yield from (to_record(row, key) for row in rows if full_id(row) in wanted)


def find_by_reading(
    location: str, sha256: str, settings: ExtractSettings, progress: Progress, ids: Set[str]
) -> Iterator[Skim]:
    with open_source(location, progress.advance) as source:
        with read_blocks(source, settings.max_line_mb) as blocks:
            for block in blocks:
                yield from [row for row in block.rows if row.id in ids]
        if source.sha256() != sha256:
            raise DumpError(f"{location} has changed since it was scanned; touch it and run again")


def wanted_from(store: Store, holder: Scan, askers: list[Scan]) -> dict[str, set[tuple[str, str]]]:
    """Each id that `holder` is asked for, with who asks (by hash) and for which month's replies."""
    wanted = defaultdict(set)
    for asker in askers:
        for part in questions(holder, asker):
            for row in store.read_table(part.path).to_pylist():
                wanted[row["id"]].add((asker.sha256, row["reply_month"]))
    return wanted


def answer(store: Store, holder: Scan, askers: list[Scan], find: Finder, key: AuthorKey) -> None:
    """Search one dump once, for all the dumps that ask."""
    wanted = wanted_from(store, holder, askers)
    writers = {asker.sha256: PartWriter(store) for asker in askers}
    for record in find_records(find, wanted, key):
        for sha256, month in wanted[record["id"]]:
            writers[sha256].add(COPIES, month, record)
    for asker in askers:
        store.write(lookup_path(holder, asker), Lookup(parts=writers[asker.sha256].flush()))


@dataclass(frozen=True)
class SearchDump:
    """Read a scanned dump again, for replies that were found after it."""

    file: DumpFile
    holder: Scan
    askers: list[Scan]
    settings: ExtractSettings
    key: AuthorKey

    @property
    def weight(self) -> float:
        return self.file.size

    def run(self, store: Store, progress: Progress) -> None:
        find = partial(find_by_reading, self.file.location, self.holder.sha256, self.settings, progress)
        answer(store, self.holder, self.askers, find, self.key)
