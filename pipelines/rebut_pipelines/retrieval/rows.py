"""A month's rows of `cmv`, the keys of their evidence, and the evidence that earlier runs found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from rebut_pipelines.release.reading import open_shard
from rebut_pipelines.retrieval.reading import open_retrieved
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Shard
from rebut_schemas.retrieval import FOUND, ORACLE, PENDING, SYSTEM
from rebut_schemas.store import Store

Row = dict[str, Any]

# What each set-up is given. Ids and splits are not among them, so a thread that moves keeps its evidence.
_GIVEN = {
    SYSTEM: ("statement", "statement_signature"),
    ORACLE: ("statement", "statement_signature", "argument", "argument_signature", "sentences"),
}
_COLUMNS = ["thread_id", "reply_id", "paragraph", "split", "functions", *_GIVEN[ORACLE]]
_BATCH = 256


def evidence_key(dataset: str, row: Row) -> str:
    return key_of(dataset, [row[column] for column in _GIVEN[dataset]])


def read_pairs(store: Store, shard: Shard, start: int = 0, stop: int | None = None) -> Iterator[Row]:
    table = open_shard(store, shard).read(_COLUMNS, use_threads=False)[start:stop]
    for batch in table.to_batches(_BATCH):
        yield from batch.to_pylist()


@dataclass(frozen=True)
class Known:
    """Where a month's evidence is: shards published by the same method, and files not yet published."""

    method: str
    month: str
    published: dict[str, list[Shard]]

    def folder(self, dataset: str) -> str:
        return f"{PENDING}/{self.method}/{self.month}/{dataset}"

    def tables(self, store: Store, dataset: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        for shard in self.published[dataset]:
            yield open_retrieved(store, shard).read(list(columns), use_threads=False)
        for path in store.files(self.folder(dataset)):
            yield store.read_table(path, list(columns))

    def keys(self, store: Store, dataset: str) -> set[str]:
        return {key for table in self.tables(store, dataset, ["key"]) for key in table["key"].to_pylist()}

    def take(self, store: Store, dataset: str, keys: Sequence[str]) -> pa.Table:
        """The evidence with these keys, in their order. Only it and one file are in memory at once."""
        schema, wanted = FOUND[dataset], set(keys)
        parts = [schema.empty_table()]
        for table in self.tables(store, dataset, schema.names):
            parts.append(table.filter([key in wanted for key in table["key"].to_pylist()]).cast(schema))
        found = pa.concat_tables(parts)
        places = {key: at for at, key in enumerate(found["key"].to_pylist())}
        return found.take([places[key] for key in keys])
