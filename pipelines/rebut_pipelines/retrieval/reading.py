"""Reading retrieved evidence. It needs the folder of retrievals and nothing else of the store."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import Shard
from rebut_schemas.retrieval import LATEST, RETRIEVAL_FORMAT, RETRIEVED_DATASETS, Retrieval, manifest_path
from rebut_schemas.store import Store
from rebut_schemas.tables import SPLITS

_VERSION = re.compile(r"[0-9a-f]{16}")


def latest_retrieval(store: Store) -> str | None:
    return store.read_bytes(LATEST).decode(errors="replace").strip() if store.exists(LATEST) else None


def read_retrieval(store: Store, version: str = "latest") -> Retrieval:
    found = latest_retrieval(store) if version == "latest" else version
    if found is None:
        raise StoreError(f"{store.location} has no retrieved evidence; run `rebut retrieve`")
    path = manifest_path(found)
    if not (_VERSION.fullmatch(found) and store.exists(path)):
        known = ", ".join(_versions(store)) or "none"
        raise StoreError(f"{store.location} has no retrieval {found!r}; it has {known}")
    with suppress(ValueError, TypeError, KeyError):  # damage is reported by the full reading below
        if json.loads(store.read_bytes(path))["format_version"] > RETRIEVAL_FORMAT:
            raise StoreError(f"retrieval {found} has a newer format; upgrade rebut to read it")
    return store.read(path, Retrieval)


def all_retrievals(store: Store) -> list[Retrieval]:
    """Oldest first."""
    return sorted((read_retrieval(store, name) for name in _versions(store)), key=lambda r: r.published)


def _versions(store: Store) -> list[str]:
    paths = store.files(layout.RETRIEVED)
    names = (path.removeprefix(f"{layout.RETRIEVED}/").removesuffix(".json") for path in paths)
    return [name for name in names if _VERSION.fullmatch(name)]


def read_retrieved(
    store: Store,
    name: str,
    split: str | None = None,
    version: str = "latest",
    columns: Sequence[str] | None = None,
) -> pa.RecordBatchReader:
    """Rows in the order of `cmv`, one shard in memory at once. Each is checked against its hash."""
    if name not in RETRIEVED_DATASETS:
        raise StoreError(f"there is no dataset {name!r}; choose from {', '.join(RETRIEVED_DATASETS)}")
    retrieval, schema = read_retrieval(store, version), RETRIEVED_DATASETS[name]
    if split is not None and split not in SPLITS:
        raise StoreError(f"{name} has no split {split!r}; choose from {', '.join(SPLITS)}")
    if unknown := [column for column in columns or () if column not in schema.names]:
        raise StoreError(f"{name} has no column {unknown[0]!r}; choose from {', '.join(schema.names)}")
    if columns is not None:
        schema = pa.schema(map(schema.field, columns))

    def batches() -> Iterator[pa.RecordBatch]:
        for shard in (shard for month in retrieval.months for shard in month.shards[name]):
            if split in (None, shard.split):
                yield from open_retrieved(store, shard).read(schema.names).to_batches()

    return pa.RecordBatchReader.from_batches(schema, batches())


def shard_path(shard: Shard) -> str:
    return f"{layout.RETRIEVED}/{shard.path}"


def open_retrieved(store: Store, shard: Shard) -> pq.ParquetFile:
    data = store.read_bytes(shard_path(shard))
    if hashlib.sha256(data).hexdigest() != shard.sha256:
        raise StoreError(
            f"{store.location}/{shard_path(shard)} is damaged; delete it and run `rebut retrieve` again"
        )
    return pq.ParquetFile(pa.BufferReader(data))
