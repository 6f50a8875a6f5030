"""Streaming a release's monthly shards into a few large files, beside their card."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rebut_pipelines.export.card import dataset_card
from rebut_pipelines.export.folder import CARD, data_file, replacing, sealed
from rebut_pipelines.release.reading import read_dataset, read_release
from rebut_pipelines.retrieval.reading import all_retrievals, latest_retrieval, read_retrieval, read_retrieved
from rebut_schemas.errors import InputError, StoreError
from rebut_schemas.manifests import Release
from rebut_schemas.retrieval import RETRIEVED_DATASETS, Retrieval
from rebut_schemas.sharing import Export, ExportedSplit
from rebut_schemas.store import Store, resolve
from rebut_schemas.tables import DATASETS, SPLITS

log = logging.getLogger("rebut")

GROUP_BYTES = 64 << 20  # in memory
FILE_BYTES = 256 << 20  # on disk


def export(store: Store, location: str, version: str) -> Export:
    if not location or "://" in resolve(location):
        raise InputError("an export goes to a local folder; give its path, and upload it afterwards")
    folder, release = Path(resolve(location)), read_release(store, version)
    if not any(dataset.rows for dataset in release.datasets.values()):
        raise StoreError(f"release {release.version} has no rows to export")
    if unknown := sorted(release.datasets.keys() - DATASETS.keys()):
        raise StoreError(
            f"release {release.version} has a dataset {unknown[0]!r}; upgrade rebut to export it"
        )
    retrieval = _retrieval_of(store, release)
    splits = []
    with replacing(folder) as drafts:
        for name, dataset in release.datasets.items():
            for split in SPLITS if dataset.splits else [None]:
                rows = read_dataset(store, name, split, release.version, None)
                splits.append(_write(drafts, name, split, release.version, rows))
        if retrieval:
            for name in RETRIEVED_DATASETS:
                for split in SPLITS:
                    rows = read_retrieved(store, name, split, retrieval.version)
                    splits.append(_write(drafts, name, split, retrieval.version, rows))
        (drafts / CARD).write_bytes(sealed(dataset_card(release, retrieval, splits).encode()))
    return Export(
        folder=str(folder),
        version=release.version,
        retrieval=retrieval.version if retrieval else None,
        splits=splits,
    )


def _retrieval_of(store: Store, release: Release) -> Retrieval | None:
    """The latest if it is of this release, or else the newest that is."""
    latest = read_retrieval(store) if latest_retrieval(store) else None
    if latest and latest.release == release.version:
        return latest
    listed = [] if store.is_http else all_retrievals(store)
    found = [retrieval for retrieval in listed if retrieval.release == release.version]
    if latest and not found:
        log.warning("No evidence is exported, since the latest was retrieved for another release.")
    return found[-1] if found else None


def _write(
    folder: Path, name: str, split: str | None, version: str, reader: pa.RecordBatchReader
) -> ExportedSplit:
    """An empty split gets a file too, from which pandas and DuckDB learn the columns."""
    (folder / name).mkdir(exist_ok=True)
    files: list[str] = []
    groups, rows = _row_groups(reader), 0
    first = next(groups, reader.schema.empty_table())
    while first is not None:
        files.append(data_file(name, split, len(files), version))
        with (
            (folder / files[-1]).open("wb") as file,
            pq.ParquetWriter(file, reader.schema, compression="zstd") as writer,
        ):
            for group in chain([first], groups):
                writer.write_table(group)
                rows += len(group)
                if file.tell() >= FILE_BYTES:
                    break
        first = next(groups, None)
    return ExportedSplit(dataset=name, split=split, rows=rows, files=files)


def _row_groups(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for batch in reader:
        waiting.append(batch)
        size += batch.nbytes
        if size >= GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)
