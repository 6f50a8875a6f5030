"""Reading published releases. It needs the folder of releases and nothing else of the store."""

from collections.abc import Sequence

import pyarrow as pa

from rebut_pipelines.release.shelf import Shelf
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import FORMAT_VERSION, Release
from rebut_schemas.store import Store
from rebut_schemas.tables import DATASETS

_SHELF = Shelf(
    layout.RELEASES,
    Release,
    FORMAT_VERSION,
    noun="release",
    when_empty="release; `rebut build DUMP` publishes one",
    when_damaged=": its SHA-256 is not the manifest's",
)
latest_version, open_shard = _SHELF.latest, _SHELF.open
read_release, all_releases = _SHELF.read, _SHELF.standing


def read_dataset(
    store: Store, name: str, split: str | None, version: str, columns: Sequence[str] | None
) -> pa.RecordBatchReader:
    """Rows in order of time."""
    release = read_release(store, version)
    if name not in release.datasets:
        raise StoreError(f"there is no dataset {name!r}; choose from {', '.join(release.datasets)}")
    dataset = release.datasets[name]
    if split is not None and split not in dataset.splits:
        choice = f"choose from {', '.join(dataset.splits)}" if dataset.splits else "it is not split"
        raise StoreError(f"{name} has no split {split!r}; {choice}")
    shards = [shard for shard in dataset.shards if split in (None, shard.split)]
    return _SHELF.rows(store, name, DATASETS[name], shards, columns)
