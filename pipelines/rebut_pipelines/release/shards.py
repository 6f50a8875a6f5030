"""A release's Parquet files. They are named by their content, so releases share those that did not change."""

import pyarrow as pa

from rebut_schemas import layout
from rebut_schemas.manifests import Manifest, Shard
from rebut_schemas.store import Store
from rebut_schemas.tables import DATASETS

_SHARD_BYTES = 64 << 20  # in memory; about a quarter of that on disk


class ShardList(Manifest):
    """One month's shards, remembered so that the next release need not write them again."""

    datasets: dict[str, list[Shard]]


class ShardWriter:
    def __init__(self, store: Store, dataset: str, month: str, split: str | None) -> None:
        self._store, self._schema, self._month, self._split = store, DATASETS[dataset], month, split
        self._waiting: list[pa.Table] = []
        self._bytes = 0
        self._shards: list[Shard] = []

    def add(self, rows: pa.Table) -> None:
        """Columns that the dataset does not have are left out."""
        if len(rows):
            self._waiting.append(rows.select(self._schema.names).cast(self._schema))
            self._bytes += self._waiting[-1].nbytes
        if self._bytes > _SHARD_BYTES:
            self._flush()

    def close(self) -> list[Shard]:
        self._flush()
        return self._shards

    def _flush(self) -> None:
        if not self._waiting:
            return
        rows = pa.concat_tables(self._waiting).combine_chunks()
        path, sha256, size = self._store.add_parquet(layout.SHARDS, rows)
        path = path.removeprefix(f"{layout.RELEASES}/")
        self._shards.append(
            Shard(path=path, sha256=sha256, size=size, rows=len(rows), month=self._month, split=self._split)
        )
        self._waiting, self._bytes = [], 0
