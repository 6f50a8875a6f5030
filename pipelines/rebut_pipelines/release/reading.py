"""Reading published releases. It needs the folder of releases and nothing else of the store."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import FORMAT_VERSION, Release, Shard
from rebut_schemas.store import Store
from rebut_schemas.tables import DATASETS

_VERSION = re.compile(r"[0-9a-f]{16}")


def latest_version(store: Store) -> str | None:
    return store.read_bytes(layout.LATEST).decode().strip() if store.exists(layout.LATEST) else None


def read_release(store: Store, version: str = "latest") -> Release:
    found = latest_version(store) if version == "latest" else version
    if found is None:
        raise StoreError(f"{store.location} has no release; `rebut build DUMP` publishes one")
    path = layout.release(found)
    if not (_VERSION.fullmatch(found) and store.exists(path)):
        raise StoreError(f"{store.location} has no release {found!r}; `rebut status` lists the versions")
    with suppress(ValueError, TypeError, KeyError):  # damage is reported by the full reading below
        if json.loads(store.read_bytes(path))["format_version"] > FORMAT_VERSION:
            raise StoreError(f"release {found} has a newer format; upgrade rebut to read it")
    return store.read(path, Release)


def all_releases(store: Store) -> list[Release]:
    """Oldest first."""
    names = (
        path.removeprefix(f"{layout.RELEASES}/").removesuffix(".json")
        for path in store.files(layout.RELEASES)
    )
    releases = [read_release(store, name) for name in names if _VERSION.fullmatch(name)]
    return sorted(releases, key=lambda release: release.published)


def read_dataset(
    store: Store, name: str, split: str | None, version: str, columns: Sequence[str] | None
) -> pa.RecordBatchReader:
    """Rows in order of time, one shard in memory at once. Each is checked against its hash."""
    release = read_release(store, version)
    if name not in release.datasets:
        raise StoreError(f"there is no dataset {name!r}; choose from {', '.join(release.datasets)}")
    dataset, schema = release.datasets[name], DATASETS[name]
    if split is not None and split not in dataset.splits:
        choice = f"choose from {', '.join(dataset.splits)}" if dataset.splits else "it is not split"
        raise StoreError(f"{name} has no split {split!r}; {choice}")
    if unknown := [column for column in columns or () if column not in schema.names]:
        raise StoreError(f"{name} has no column {unknown[0]!r}; choose from {', '.join(schema.names)}")
    if columns is not None:
        schema = pa.schema(map(schema.field, columns))

    def batches() -> Iterator[pa.RecordBatch]:
        for shard in dataset.shards:
            if split in (None, shard.split):
                yield from open_shard(store, shard).read(schema.names).to_batches()

    return pa.RecordBatchReader.from_batches(schema, batches())


def open_shard(store: Store, shard: Shard) -> pq.ParquetFile:
    path = f"{layout.RELEASES}/{shard.path}"
    data = store.read_bytes(path)
    if hashlib.sha256(data).hexdigest() != shard.sha256:
        raise StoreError(f"{store.location}/{path} is damaged: its SHA-256 is not the manifest's")
    return pq.ParquetFile(pa.BufferReader(data))
