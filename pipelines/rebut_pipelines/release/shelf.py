"""A folder of published versions: a manifest for each, `latest`, and the shards that they share."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import Manifest, Shard
from rebut_schemas.store import Store

M = TypeVar("M", bound=Manifest)

_VERSION = re.compile(r"[0-9a-f]{16}")


@dataclass(frozen=True)
class Shelf(Generic[M]):
    folder: str
    manifest: type[M]
    format_version: int
    noun: str
    when_empty: str
    when_damaged: str

    def latest(self, store: Store) -> str | None:
        path = f"{self.folder}/latest"
        return store.read_bytes(path).decode(errors="replace").strip() if store.exists(path) else None

    def versions(self, store: Store) -> list[str]:
        names = (
            path.removeprefix(f"{self.folder}/").removesuffix(".json") for path in store.files(self.folder)
        )
        return [name for name in names if _VERSION.fullmatch(name)]

    def read(self, store: Store, version: str) -> M:
        found = self.latest(store) if version == "latest" else version
        if found is None:
            raise StoreError(f"{store.location} has no {self.when_empty}")
        path = f"{self.folder}/{found}.json"
        if not (_VERSION.fullmatch(found) and store.exists(path)):
            known = ", ".join(self.versions(store)) or "none"
            raise StoreError(f"{store.location} has no {self.noun} {found!r}; it has {known}")
        with suppress(ValueError, TypeError, KeyError):  # damage is reported by the full reading below
            if json.loads(store.read_bytes(path))["format_version"] > self.format_version:
                raise StoreError(f"{self.noun} {found} has a newer format; upgrade rebut to read it")
        return store.read(path, self.manifest)

    def open(self, store: Store, shard: Shard) -> pq.ParquetFile:
        path = f"{self.folder}/{shard.path}"
        data = store.read_bytes(path)
        if hashlib.sha256(data).hexdigest() != shard.sha256:
            raise StoreError(f"{store.location}/{path} is damaged{self.when_damaged}")
        return pq.ParquetFile(pa.BufferReader(data))

    def rows(
        self,
        store: Store,
        name: str,
        schema: pa.Schema,
        shards: Iterable[Shard],
        columns: Sequence[str] | None,
    ) -> pa.RecordBatchReader:
        """One shard in memory at once, each checked against its hash."""
        if unknown := [column for column in columns or () if column not in schema.names]:
            raise StoreError(f"{name} has no column {unknown[0]!r}; choose from {', '.join(schema.names)}")
        chosen = schema if columns is None else pa.schema(map(schema.field, columns))

        def batches() -> Iterator[pa.RecordBatch]:
            for shard in shards:
                yield from self.open(store, shard).read(chosen.names).to_batches()

        return pa.RecordBatchReader.from_batches(chosen, batches())
