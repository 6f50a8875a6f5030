"""A release's successor: its own shards, less the forgotten rows. Nothing is selected or split again."""

import math
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.cmv.background import Backgrounds, save_backgrounds
from rebut_pipelines.forgetting.backgrounds import Counted, counted_rows, less, read_frozen
from rebut_pipelines.forgetting.rows import CORPORA, Ids, Sides, as_ids
from rebut_pipelines.release.reading import all_releases, open_shard
from rebut_pipelines.release.shards import write_shard
from rebut_pipelines.release.withdrawals import withdraw
from rebut_schemas import layout
from rebut_schemas.forgetting import FORGOTTEN, Ledger, Replaced
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Dataset, Forgetting, Release, Shard
from rebut_schemas.store import Store
from rebut_schemas.tables import DATASETS


@dataclass(frozen=True)
class Loss:
    """What one release holds that it must not."""

    release: Release
    successor: str
    rows: dict[str, pa.Table]
    """By corpus, from its dataset of all rows."""
    backgrounds: Backgrounds | None

    def report(self) -> Replaced:
        rows: dict[str, int] = {}
        for name, lost in self.rows.items():
            rows |= {name: len(lost["split"].drop_null()), f"{name}_all": len(lost)}
        return Replaced(version=self.release.version, successor=self.successor, rows=rows)


def find_losses(store: Store, ledger: Ledger, texts: list[Counted], present: Set[str]) -> Iterator[Loss]:
    """Oldest first. It writes nothing, and reads a shard once however many releases share it.

    `present` has the hashes of the dumps whose raw rows are in the store.
    """
    names, key, frozen = ledger.gone, ledger.key, read_frozen(store)
    gone, held = as_ids(names), dict[Shard, pa.Table]()
    for release in all_releases(store):
        if release.forgetting and release.forgetting.ledger == key and release.forgetting.predecessor:
            continue  # the work of a run that was killed
        rows = {}
        for name in (name for name in CORPORA if name in release.datasets):
            shards, empty = release.datasets[f"{name}_all"].shards, DATASETS[f"{name}_all"].empty_table()
            held |= {s: _held(store, s, CORPORA[name], gone, empty) for s in shards if s not in held}
            rows[name] = pa.concat_tables([empty, *(held[shard] for shard in shards)])
        backgrounds = None
        if version := release.resources.get("background"):
            dumps, dates = {dump.sha256 for dump in release.inputs}, release.datasets["cmv"].dates
            until = dates.validation_start.timestamp() - 1 if dates else math.inf
            if frozen and frozen.version == version:
                dumps, until = {*frozen.dumps}, frozen.newest_post or 0
            known = {text.id for text in texts if not dumps.isdisjoint(text.dumps)}
            others = (text for text in counted_rows(rows["cmv"], names, dumps) if text.id not in known)
            backgrounds = less(store, version, [*texts, *others], dumps, until, replaced=not dumps <= present)
        if backgrounds or any(pc.any(CORPORA[name].holding(rows[name], gone)).as_py() for name in rows):
            yield Loss(release, key_of(release.version, key), rows, backgrounds)


def _held(store: Store, shard: Shard, sides: Sides, gone: Ids, empty: pa.Table) -> pa.Table:
    file = open_shard(store, shard)
    if not pc.any(sides.concerned(file.read(sides.keys), gone)).as_py():
        return empty
    rows = file.read()
    return rows.filter(sides.changing(rows, gone))


def replace_release(store: Store, loss: Loss, ledger: Ledger, rewritten: dict[Shard, list[Shard]]) -> None:
    """`rewritten` remembers shards from one release to the next."""
    old, gone = loss.release, as_ids(ledger.gone)
    datasets, resources = dict(old.datasets), dict(old.resources)
    for name, lost in loss.rows.items():
        if not len(lost):
            continue
        shards = {}
        for dataset in (name, f"{name}_all"):
            for shard in {*datasets[dataset].shards} - rewritten.keys():
                rewritten[shard] = _rewrite(store, shard, CORPORA[name], gone)
            shards[dataset] = [new for shard in datasets[dataset].shards for new in rewritten[shard]]
        datasets[name] = _kept(datasets[name], shards[name])
        dropped = Counter(datasets[f"{name}_all"].dropped) + Counter({FORGOTTEN: len(lost)})
        dropped -= Counter(lost["dropped"].drop_null().to_pylist())
        changes = {"dropped": dict(dropped), "shards": shards[f"{name}_all"]}
        datasets[f"{name}_all"] = datasets[f"{name}_all"].model_copy(update=changes)
    if loss.backgrounds:
        resources["background"] = save_backgrounds(store, layout.BACKGROUNDS, loss.backgrounds)
    emptied = [
        f"{name} has an empty {split} split."
        for name in loss.rows
        for split, rows in datasets[name].splits.items()
        if old.datasets[name].splits[split] and not rows
    ]
    record = Forgetting(
        origin=old.origin, ledger=ledger.key, predecessor=old.version, first_published=old.first_published
    )
    new = {"version": loss.successor, "published": datetime.now(UTC), "forgetting": record}
    new |= {"datasets": datasets, "resources": resources, "notes": old.notes + emptied}
    if not store.exists(layout.release(loss.successor)):
        store.write(layout.release(loss.successor), old.model_copy(update=new))
    withdraw(store, old.version, loss.successor, layout.RELEASES)


def _kept(dataset: Dataset, shards: list[Shard]) -> Dataset:
    splits = {split: sum(shard.rows for shard in shards if shard.split == split) for split in dataset.splits}
    return dataset.model_copy(update={"rows": sum(splits.values()), "splits": splits, "shards": shards})


def _rewrite(store: Store, shard: Shard, sides: Sides, gone: Ids) -> list[Shard]:
    file = open_shard(store, shard)
    if not pc.any(sides.concerned(file.read(sides.keys), gone)).as_py():
        return [shard]
    rows = file.read()
    if not pc.any(mask := sides.changing(rows, gone)).as_py():
        return [shard]
    rows = rows.filter(pc.invert(mask)) if shard.split else sides.blank(rows, gone)
    return shard_like(store, layout.RELEASES, shard, rows)


def shard_like(store: Store, folder: str, shard: Shard, rows: pa.Table) -> list[Shard]:
    """These rows in that shard's place: one shard, or none if there are no rows."""
    return [write_shard(store, folder, rows.combine_chunks(), shard.month, shard.split)] if len(rows) else []
