"""A corpus in numbers: from the manifest where it has them, else from a few columns, a shard at a time."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.release.reading import open_shard
from rebut_pipelines.report import charts
from rebut_schemas.cmv import CMV_DROP_REASONS
from rebut_schemas.manifests import Dataset, Release
from rebut_schemas.months import month_range
from rebut_schemas.store import Store
from rebut_schemas.tables import DROP_REASONS

_BINS = 50
_SUBREDDITS = 12
_MEANINGS = {
    "ftfy": {str(reason): meaning for reason, meaning in DROP_REASONS.items()},
    "cmv": {str(reason): meaning for reason, meaning in CMV_DROP_REASONS.items()},
}


@dataclass(frozen=True)
class Step:
    """A step of the funnel."""

    reason: str
    meaning: str
    dropped: int
    left: int


@dataclass(frozen=True)
class Counts:
    found: int
    kept: Dataset
    funnel: list[Step]
    months: charts.Chart
    scores: charts.Chart
    subreddits: list[tuple[str, int, int]]
    """Those with the most kept rows, each with its rows found and kept."""
    all_subreddits: int


def count_ftfy(store: Store, release: Release) -> Counts | None:
    if not (everything := release.datasets.get("ftfy_all")) or not everything.rows:
        return None
    bins = np.zeros((_BINS, 2), np.int64)
    found: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    for shard in everything.shards:
        rows = open_shard(store, shard).read(["subreddit", "contrast_probability", "split"])
        is_kept, names = rows["split"].is_valid(), pc.utf8_lower(rows["subreddit"]).fill_null("")
        bins += _bin(rows["contrast_probability"], is_kept)
        for counter, some in ((found, names), (kept, names.filter(is_kept))):
            counter.update({each["values"]: each["counts"] for each in some.value_counts().to_pylist()})
    top = sorted(found, key=lambda name: (-kept[name], -found[name], name))[:_SUBREDDITS]
    scores = charts.histogram(bins.tolist(), release.settings["release"]["threshold"])
    return _counts(release, "ftfy", scores, [(name, found[name], kept[name]) for name in top], len(found))


def count_cmv(store: Store, release: Release) -> Counts | None:
    """The classifier scores statements, so a thread counts once. No thread spans two shards."""
    if not (everything := release.datasets.get("cmv_all")) or not everything.rows:
        return None
    bins = np.zeros((_BINS, 2), np.int64)
    for shard in everything.shards:
        rows = open_shard(store, shard).read(["thread_id", "politics_probability", "split"])
        threads = rows.group_by("thread_id").aggregate([("politics_probability", "max"), ("split", "count")])
        bins += _bin(threads["politics_probability_max"], pc.greater(threads["split_count"], 0))
    settings = release.settings["cmv"]
    threshold = settings["politics_threshold"] if settings["politics_filter"] else None
    return _counts(release, "cmv", charts.histogram(bins.tolist(), threshold), [], 1)


def _bin(scores: pa.ChunkedArray, is_kept: pa.ChunkedArray) -> np.ndarray:
    # Exact edges, so that a score equal to the threshold falls on its kept side.
    edges = np.arange(_BINS + 1) / _BINS
    return np.column_stack(
        [np.histogram(some.drop_null().to_numpy(), edges)[0] for some in (scores, scores.filter(is_kept))]
    )


def _counts(
    release: Release, name: str, scores: charts.Chart, subreddits: list[tuple[str, int, int]], distinct: int
) -> Counts:
    everything, kept = release.datasets[f"{name}_all"], release.datasets[name]
    funnel, left = [], everything.rows
    for reason, count in everything.dropped.items():
        left -= count
        funnel.append(Step(reason, _MEANINGS[name].get(reason, ""), count, left))
    found_in, kept_in = _by_month(everything), _by_month(kept)
    months = {month: (found_in[month], kept_in[month]) for month in month_range(min(found_in), max(found_in))}
    return Counts(everything.rows, kept, funnel, charts.by_month(months), scores, subreddits, distinct)


def _by_month(dataset: Dataset) -> Counter[str]:
    rows: Counter[str] = Counter()
    for shard in dataset.shards:
        rows[shard.month] += shard.rows
    return rows
