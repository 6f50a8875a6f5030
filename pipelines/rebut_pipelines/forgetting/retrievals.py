"""A retrieval's successor: the evidence that was found, for the pairs that its release's successor keeps."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import pyarrow.compute as pc

from rebut_pipelines.forgetting.releases import Loss, shard_like
from rebut_pipelines.forgetting.rows import among, as_ids
from rebut_pipelines.release.reading import open_shard, read_release
from rebut_pipelines.release.withdrawals import standing_version, withdraw
from rebut_pipelines.retrieval.reading import all_retrievals, open_retrieved
from rebut_pipelines.retrieval.shards import tally_of
from rebut_schemas import layout
from rebut_schemas.forgetting import Replaced
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Shard
from rebut_schemas.retrieval import ORACLE, SYSTEM, RetrievedMonth, manifest_path
from rebut_schemas.store import Store

_KEYS = {SYSTEM: "thread_id", ORACLE: "reply_id"}


def foresee_retrievals(store: Store, losses: list[Loss]) -> Iterator[Replaced]:
    """For a dry run."""
    by_release = {loss.release.version: loss for loss in losses}
    for old in all_retrievals(store):
        if loss := by_release.get(old.release):
            rows = {ORACLE: loss.report().rows["cmv"]}
            yield Replaced(version=old.version, successor=key_of(old.method, loss.successor), rows=rows)


def replace_retrievals(store: Store) -> Iterator[Replaced]:
    """Of withdrawn releases. Versions and keys are those that `retrieve` would give, so it finds no work."""
    filtered: dict[str, RetrievedMonth] = {}
    for old in all_retrievals(store):
        if (release := standing_version(store, old.release)) == old.release:
            continue
        pairs: defaultdict[str, list[Shard]] = defaultdict(list)
        for shard in read_release(store, release).datasets["cmv"].shards:
            pairs[shard.month].append(shard)
        months = []
        for month in (month for month in old.months if month.month in pairs):
            key = key_of(old.method, pairs[month.month])
            if key not in filtered:
                filtered[key] = month if key == month.key else _filter(store, month, key, pairs[month.month])
            months.append(filtered[key])
        version = key_of(old.method, release)
        changes = {"version": version, "published": datetime.now(UTC), "release": release, "months": months}
        new = old.model_copy(update=changes)
        if not store.exists(manifest_path(version)):
            store.write(manifest_path(version), new)
        withdraw(store, old.version, version, layout.RETRIEVED)
        rows = {ORACLE: old.tally(ORACLE).rows - new.tally(ORACLE).rows}
        yield Replaced(version=old.version, successor=version, rows=rows)


def _filter(store: Store, month: RetrievedMonth, key: str, pairs: list[Shard]) -> RetrievedMonth:
    ids = [open_shard(store, shard).read(list(_KEYS.values())) for shard in pairs]
    shards: dict[str, list[Shard]] = {dataset: [] for dataset in _KEYS}
    tallies = {dataset: dict(splits) for dataset, splits in month.tallies.items()}
    for dataset, column in _KEYS.items():
        kept = as_ids({name for table in ids for name in table[column].to_pylist()})
        for shard in month.shards[dataset]:
            file = open_retrieved(store, shard)
            if pc.all(mask := among(file.read([column]), column, kept)).as_py():
                shards[dataset].append(shard)
                continue
            rows, split = file.read(), str(shard.split)
            shards[dataset] += shard_like(store, layout.RETRIEVED, shard, rows.filter(mask))
            tallies[dataset][split] -= tally_of(rows.filter(pc.invert(mask)))
        tallies[dataset] = {split: tally for split, tally in tallies[dataset].items() if tally.rows}
    return RetrievedMonth(month=month.month, key=key, shards=shards, tallies=tallies)
