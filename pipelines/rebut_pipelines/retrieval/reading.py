"""Reading retrieved evidence. It needs the folder of retrievals and nothing else of the store."""

from collections.abc import Sequence

import pyarrow as pa

from rebut_pipelines.release.shelf import Shelf
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import Shard
from rebut_schemas.retrieval import RETRIEVAL_FORMAT, RETRIEVED_DATASETS, Retrieval
from rebut_schemas.store import Store
from rebut_schemas.tables import SPLITS

_SHELF = Shelf(
    layout.RETRIEVED,
    Retrieval,
    RETRIEVAL_FORMAT,
    noun="retrieval",
    when_empty="retrieved evidence; run `rebut retrieve`",
    when_damaged="; delete it and run `rebut retrieve` again",
)
latest_retrieval, open_retrieved = _SHELF.latest, _SHELF.open
read_retrieval, all_retrievals = _SHELF.read, _SHELF.standing


def read_retrieved(
    store: Store,
    name: str,
    split: str | None = None,
    version: str = "latest",
    columns: Sequence[str] | None = None,
) -> pa.RecordBatchReader:
    """Rows in the order of `cmv`."""
    if name not in RETRIEVED_DATASETS:
        raise StoreError(f"there is no dataset {name!r}; choose from {', '.join(RETRIEVED_DATASETS)}")
    if split is not None and split not in SPLITS:
        raise StoreError(f"{name} has no split {split!r}; choose from {', '.join(SPLITS)}")
    months = read_retrieval(store, version).months
    shards = [shard for month in months for shard in month.shards[name] if split in (None, shard.split)]
    return _SHELF.rows(store, name, RETRIEVED_DATASETS[name], shards, columns)


def shard_path(shard: Shard) -> str:
    return f"{layout.RETRIEVED}/{shard.path}"
