"""Retrieved evidence, against its manifest and the release that it is for."""

from functools import partial

from rebut_pipelines.retrieval.reading import open_retrieved, shard_path
from rebut_pipelines.verify.findings import Findings, restore_or
from rebut_schemas.manifests import Release, Shard
from rebut_schemas.retrieval import ORACLE, RETRIEVED_DATASETS, Retrieval, manifest_path
from rebut_schemas.store import Store
from rebut_schemas.tables import SPLITS


def check_retrieval(found: Findings, retrieval: Retrieval, release: Release | None) -> None:
    path = manifest_path(retrieval.version)
    mend = restore_or(
        f"delete it and run `rebut retrieve --release {retrieval.release}` with the same index and settings"
    )
    for name in RETRIEVED_DATASETS:
        affects = f"{name} of retrieval {retrieval.version}"
        if any(name not in month.shards or name not in month.tallies for month in retrieval.months):
            found.add(path, f"a month lacks {name}", affects, mend)
            continue
        shards = [shard for month in retrieval.months for shard in month.shards[name]]
        for shard in shards:
            found.once(
                shard_path(shard), (name, shard), partial(_fault, found.store, name, shard), affects, mend
            )
        pairs = release.datasets.get("cmv") if release and name == ORACLE else None
        for split in SPLITS:
            held = sum(shard.rows for shard in shards if shard.split == split)
            claims = {retrieval.tally(name, split).rows, *([pairs.splits.get(split, 0)] if pairs else [])}
            for rows in sorted(claims - {held}):
                found.add(
                    path, f"the files of {name} hold {held:,} rows of {split}, not {rows:,}", affects, mend
                )


def _fault(store: Store, name: str, shard: Shard) -> str | None:
    file = open_retrieved(store, shard)
    if not file.schema_arrow.equals(RETRIEVED_DATASETS[name]):
        return "it has other columns or types than the schema"
    if file.metadata.num_rows != shard.rows:
        return f"it has {file.metadata.num_rows:,} rows, not {shard.rows:,}"
    if file.read(["split"])["split"].unique().to_pylist() != [shard.split]:
        return f"it has rows that are not of {shard.split}"
    return None
