"""Seeded samples of a release's rows. Only the shards that hold a chosen row are read, one at a time."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.release.reading import open_shard
from rebut_pipelines.retrieval.reading import open_retrieved
from rebut_schemas.manifests import Release, Shard
from rebut_schemas.retrieval import SYSTEM, Retrieval
from rebut_schemas.store import Store

Row = dict[str, Any]

_PAIR = ["reply_id", "subreddit", "split", "created_utc", "contrast_probability", "original", "rewritten"]
_THREAD = ["thread_id", "split", "statement", "argument", "delta"]
_EVIDENCE = ["thread_id", "passages", "keyphrases", "fallback"]
_ARGUMENTS = 3


def sample_pairs(store: Store, release: Release, size: int, seed: int, split: str | None = None) -> list[Row]:
    """In random order, so that the first few are a sample too."""
    pairs = [
        pair
        for shard, chosen in _choose(release, "ftfy", split, size, seed)
        for pair in open_shard(store, shard).read(_PAIR).take(chosen).to_pylist()
    ]
    random.Random(seed).shuffle(pairs)
    return pairs


def sample_threads(
    store: Store, release: Release, size: int, seed: int, split: str | None = None
) -> list[Row]:
    """The threads of `size` random pairs, each with a few arguments, those that won a delta first."""
    threads = []
    for shard, chosen in _choose(release, "cmv", split, size, seed):
        rows = open_shard(store, shard).read(_THREAD)
        for name in rows["thread_id"].take(chosen).unique():
            own = rows.filter(pc.equal(rows["thread_id"], name))
            shown = own.sort_by([("delta", "descending")])[:_ARGUMENTS].to_pylist()
            threads.append(shown[0] | {"month": shard.month, "pairs": len(own), "arguments": shown})
    random.Random(seed).shuffle(threads)
    return threads


def evidence_of(store: Store, retrieval: Retrieval, threads: Sequence[Row]) -> dict[str, Row]:
    """By thread id."""
    names = pa.array([thread["thread_id"] for thread in threads], pa.string())
    months = {thread["month"] for thread in threads}
    found: dict[str, Row] = {}
    for shard in (
        shard for each in retrieval.months if each.month in months for shard in each.shards[SYSTEM]
    ):
        rows = open_retrieved(store, shard).read(_EVIDENCE)
        found |= {
            row["thread_id"]: row for row in rows.filter(pc.is_in(rows["thread_id"], names)).to_pylist()
        }
    return found


def _choose(
    release: Release, dataset: str, split: str | None, size: int, seed: int
) -> Iterator[tuple[Shard, list[int]]]:
    found = release.datasets.get(dataset)
    shards = [shard for shard in (found.shards if found else []) if split in (None, shard.split)]
    total, start = sum(shard.rows for shard in shards), 0
    chosen = sorted(random.Random(seed).sample(range(total), min(size, total)))
    for shard in shards:
        if within := [at - start for at in chosen if start <= at < start + shard.rows]:
            yield shard, within
        start += shard.rows
