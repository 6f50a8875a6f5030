"""One pass over a new dump: keep its FTFY replies and ChangeMyView rows, then find the replies' parents."""

from collections import defaultdict
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

from rebut_pipelines.dumps.authors import AuthorKey
from rebut_pipelines.dumps.checksums import check_checksum
from rebut_pipelines.dumps.reader import read_blocks
from rebut_pipelines.dumps.records import to_record
from rebut_pipelines.dumps.search import cmv_rows, ftfy_replies
from rebut_pipelines.dumps.skim import Malformed
from rebut_pipelines.dumps.sources import Source, open_source, stat
from rebut_pipelines.extract import parts
from rebut_pipelines.extract.catalog import LOGIC_VERSION, Catalog, known_path, read_known, scan_path
from rebut_pipelines.extract.census import Census
from rebut_pipelines.extract.lookup import Finder, answer, find_by_reading, find_records
from rebut_pipelines.extract.scratch import Scratch
from rebut_pipelines.jobs.lanes import Progress
from rebut_schemas.errors import DumpError
from rebut_schemas.manifests import DumpFile, KnownDump, Scan
from rebut_schemas.months import add_months, month_of
from rebut_schemas.settings import ExtractSettings
from rebut_schemas.store import Store

_SMALL_FILE_LINES = 500
_HOPELESS_LINES = 100_000


class _Reply(NamedTuple):
    id: str
    parent_id: str | None
    month: str


@dataclass(frozen=True)
class ScanDump:
    file: DumpFile
    settings: ExtractSettings
    key: AuthorKey
    checksums: set[str]
    same_size: set[str]
    """The hashes of scanned dumps of this size. If it is one of them, moved or copied, hashing is enough."""

    @property
    def weight(self) -> float:
        return self.file.size

    def run(self, store: Store, progress: Progress) -> None:
        if self.same_size:
            with open_source(self.file.location) as source:
                sha256 = source.sha256()
            if sha256 in self.same_size:
                self._verify(sha256)
                self._register(store, sha256, progress)
                return
        # No dump needs less scratch space than a tenth of its size, even uncompressed.
        with closing(Scratch(self.settings, self.file.size // 10)) as scratch:
            scanner = _Scanner(self, parts.PartWriter(store), scratch)
            with open_source(self.file.location, progress.advance) as source:
                scanner.read(source)
                sha256, size = source.sha256(), source.position
            self._verify(sha256)
            find: Finder = scratch.find
            if not scratch.complete:
                progress.warn(
                    f"No room for scratch data (extract.scratch_dir); {self.file.name} is read again"
                )
                find = partial(find_by_reading, self.file.location, sha256, self.settings, progress)
            scanner.join(find)
            scan = scanner.manifest(sha256, size)
            if scan.counts.malformed:
                progress.warn(f"{self.file.location}: set aside {scanner.describe_malformed()}")
            # While the scratch data is at hand, serve the dumps that would otherwise need a second read.
            answer(store, scan, Catalog.read(store).unanswered(scan), find, self.key)
        store.write(scan_path(sha256), scan)
        self._register(store, sha256, progress)

    def _verify(self, sha256: str) -> None:
        if stat(self.file.location) != self.file:
            raise DumpError(f"{self.file.location} changed while it was read; run again once it is complete")
        check_checksum(self.file.location, sha256, self.checksums)

    def _register(self, store: Store, sha256: str, progress: Progress) -> None:
        for earlier in read_known(store):
            if earlier.file.location == self.file.location and earlier.sha256 != sha256:
                progress.warn(f"{self.file.location} has changed; its earlier rows are replaced")
        store.write(known_path(self.file.location), KnownDump(file=self.file, sha256=sha256))


class _Scanner:
    def __init__(self, task: ScanDump, writer: parts.PartWriter, scratch: Scratch) -> None:
        self._task, self._writer, self._scratch = task, writer, scratch
        self._census = Census()
        self._replies: list[_Reply] = []
        self._first_malformed: Malformed | None = None

    def read(self, source: Source) -> None:
        with read_blocks(source, self._task.settings.max_line_mb, self._set_aside) as blocks:
            for block in blocks:
                self._census.add(block)
                self._scratch.add(block)
                for row in ftfy_replies(block):
                    record, month = to_record(row, self._task.key), month_of(row.created_utc)
                    self._writer.add(parts.REPLIES, month, record)
                    self._replies.append(_Reply(record["id"], record["parent_id"], month))
                for row in cmv_rows(block):
                    self._writer.add(parts.CMV, month_of(row.created_utc), to_record(row, self._task.key))
                if self._census.malformed > _HOPELESS_LINES:
                    self._check_malformed()
        self._check_malformed()

    def _set_aside(self, malformed: Malformed) -> None:
        self._census.malformed += 1
        self._first_malformed = self._first_malformed or malformed
        self._writer.add(parts.MALFORMED, "", asdict(malformed))

    def describe_malformed(self) -> str:
        first, count = self._first_malformed, self._census.malformed
        assert first is not None
        return f"{count:,} malformed line{'s' * (count > 1)}, first line {first.line:,} ({first.reason})"

    def _check_malformed(self) -> None:
        counts, share = self._census.counts, self._task.settings.max_malformed_share
        lines = counts.comments + counts.posts + counts.malformed
        if counts.malformed > share * max(lines, _SMALL_FILE_LINES):
            raise DumpError(
                f"{self._task.file.location} has {self.describe_malformed()}, in {lines:,} read: "
                f"more than extract.max_malformed_share ({share:g}) allows"
            )

    def join(self, find: Finder) -> None:
        """Keep this dump's copies of the replies and their parents, and list what to ask of other dumps."""
        wanted = defaultdict(set)
        for reply in self._replies:
            for name in filter(None, (reply.id, reply.parent_id)):
                wanted[name].add(reply.month)
        written: dict[str, str] = {}
        for record in find_records(find, wanted, self._task.key):
            written[record["id"]] = month_of(record["created_utc"])
            for month in wanted[record["id"]]:
                self._writer.add(parts.COPIES, month, record)
        for name, months in wanted.items():
            for month in sorted(months):
                # What was found here is still asked for: another edition may mark it as removed.
                for near in [written[name]] if name in written else [add_months(month, -1), month]:
                    self._writer.add(parts.WANTED[name[:2]], near, {"id": name, "reply_month": month})

    def manifest(self, sha256: str, size: int) -> Scan:
        census = self._census
        return Scan(
            logic_version=LOGIC_VERSION,
            sha256=sha256,
            size=size,
            counts=census.counts,
            days=census.days,
            months=census.months,
            subreddit=census.subreddit,
            parts=self._writer.flush(),
        )
