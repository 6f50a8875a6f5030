"""The task that joins a month's rows of `cmv` with their evidence, and writes them as shards."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from rebut_models.text.tokens import tokenize
from rebut_pipelines.jobs.lanes import Progress
from rebut_pipelines.release.shards import write_shard
from rebut_pipelines.retrieval.rows import Known, Row, evidence_key, read_pairs
from rebut_schemas import layout
from rebut_schemas.manifests import Shard
from rebut_schemas.retrieval import PENDING, RETRIEVED_DATASETS, SYSTEM, RetrievedMonth, Tally
from rebut_schemas.store import Store

_SHARD_ROWS = 4_000  # about 50 MB in memory


@dataclass(frozen=True)
class WriteEvidence:
    key: str
    known: Known
    pairs: list[Shard]

    @property
    def weight(self) -> float:
        return sum(shard.rows for shard in self.pairs)

    @property
    def path(self) -> str:
        return f"{PENDING}/{self.key}.json"

    def run(self, store: Store, progress: Progress) -> None:
        month = self.known.month
        shards: dict[str, list[Shard]] = {dataset: [] for dataset in RETRIEVED_DATASETS}
        tallies: dict[str, dict[str, Tally]] = {dataset: {} for dataset in RETRIEVED_DATASETS}
        for dataset in RETRIEVED_DATASETS:
            for rows in self._batches(store, dataset):
                table, split = self._join(store, dataset, rows), rows[0]["split"]
                shards[dataset].append(write_shard(store, layout.RETRIEVED, table, month, split))
                tallies[dataset][split] = tallies[dataset].get(split, Tally()) + tally_of(table)
        store.write(self.path, RetrievedMonth(month=month, key=self.key, shards=shards, tallies=tallies))

    def _batches(self, store: Store, dataset: str) -> Iterator[list[Row]]:
        """Each is of one split, as the release's shards are."""
        threads: set[str] = set()

        def is_wanted(row: Row) -> bool:
            is_first = row["thread_id"] not in threads
            threads.add(row["thread_id"])
            return is_first or dataset != SYSTEM

        for shard in self.pairs:
            rows = filter(is_wanted, read_pairs(store, shard))
            while batch := list(islice(rows, _SHARD_ROWS)):
                yield batch

    def _join(self, store: Store, dataset: str, rows: list[Row]) -> pa.Table:
        found = self.known.take(store, dataset, [evidence_key(dataset, row) for row in rows])
        schema = RETRIEVED_DATASETS[dataset]
        columns = {
            name: found[name] if name in found.column_names else [row[name] for row in rows]
            for name in schema.names
        }
        return pa.Table.from_pydict(columns, schema).combine_chunks()


def tally_of(table: pa.Table) -> Tally:
    def words(column: str) -> int:
        texts = Counter(table[column].to_pylist() if column in table.column_names else [])
        return sum(count * len(tokenize(text)) for text, count in texts.items())

    return Tally(
        rows=len(table),
        statement_words=words("statement"),
        argument_words=words("argument"),
        passages=len(table["passages"].combine_chunks().flatten()),
        keyphrases=len(table["keyphrases"].combine_chunks().flatten()),
        fallbacks=Counter(table["fallback"].drop_null().to_pylist()),
    )
