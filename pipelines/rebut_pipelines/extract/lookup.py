"""Finding records by id: a reply's parent, or another retrieval of the reply itself."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass

from rebut_pipelines.dumps.authors import AuthorKey
from rebut_pipelines.dumps.reader import DumpReader
from rebut_pipelines.dumps.records import Record, full_id, to_record
from rebut_pipelines.extract.catalog import lookup_path, questions
from rebut_pipelines.extract.parts import COPIES, PartWriter
from rebut_pipelines.jobs.lanes import Progress
from rebut_schemas.manifests import DumpFile, Lookup, Scan
from rebut_schemas.settings import ExtractSettings
from rebut_schemas.store import Store


def find_records(reader: DumpReader, ids: Set[str], key: AuthorKey) -> Iterator[Record]:
    # Comments and posts number separately, so the prefix has the last word.
    rows = reader.find({name[3:] for name in ids})
    return (to_record(row, key) for row in rows if full_id(row) in ids)


class Answers:
    """What one dump holds for all the others that ask, so that one read of it serves them all."""

    def __init__(self, store: Store, holder: Scan, askers: list[Scan]) -> None:
        self._store = store
        self._writers = {lookup_path(holder, asker): PartWriter(store) for asker in askers}
        self.wanted: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        for asker, path in zip(askers, self._writers, strict=True):
            for part in questions(holder, asker):
                for row in store.read_table(part.path).to_pylist():
                    self.wanted[row["id"]].add((path, row["reply_month"]))

    def add(self, record: Record) -> None:
        for path, month in sorted(self.wanted.get(record["id"], ())):
            self._writers[path].add(COPIES, month, record)

    def write(self) -> None:
        for path, writer in self._writers.items():
            self._store.write(path, Lookup(parts=writer.flush()))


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
        reader = DumpReader(self.file, self.settings.max_line_mb, progress.advance)
        answers = Answers(store, self.holder, self.askers)
        for record in find_records(reader, answers.wanted.keys(), self.key):
            answers.add(record)
        answers.write()
