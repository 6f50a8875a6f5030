"""What each month holds, from the dumps' manifests and the annotated indexes. No text is read."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow.compute as pc

from rebut_pipelines.extract import parts
from rebut_pipelines.extract.catalog import scan_path
from rebut_pipelines.extract.census import lines_per_sample
from rebut_schemas import layout
from rebut_schemas.manifests import Annotations, CmvAnnotations, Extraction, Scan
from rebut_schemas.store import Store
from rebut_schemas.tables import Dropped

_FIRST_DAYS = {"comments": "2005-12-12", "posts": "2005-06-23"}  # Reddit has none before
_THREAD_RECORDS = 4  # a conversation's records are written together, so they are not independent draws
_NOT_JOINED = (Dropped.PARENT_MISSING, Dropped.PARENT_DUMP_DELETED)

Share = tuple[int, int]
"""So many, out of so many."""


@dataclass
class Lines:
    """A month of all the dumps of one kind."""

    count: int = 0
    days: Counter[str] = field(default_factory=Counter)
    first_day: str = "9999"
    """No records are expected before it."""
    burst: float = _THREAD_RECORDS
    """How many records one independent draw stands for."""


@dataclass
class Figures:
    lines: dict[str, Lines] = field(default_factory=dict)
    replies: int = 0
    cmv_rows: int = 0
    malformed: Share = (0, 0)
    joined: Share = (0, 0)
    cmv_joined: Share = (0, 0)
    contrastive: Share = (0, 0)


def read_figures(store: Store, extraction: Extraction, wanted: Callable[[str], bool]) -> dict[str, Figures]:
    """Of the wanted months that some dump is of."""
    found: defaultdict[str, Figures] = defaultdict(Figures)
    for dump in extraction.inputs:
        if months := list(filter(wanted, dump.months)):
            scan = store.read(scan_path(dump.sha256), Scan)
            for month in months:
                _add_dump(found[month], scan, month)

    annotations = store.read(layout.ANNOTATIONS, Annotations)
    for annotated in (month for month in annotations.months if month.month in found):
        index = store.read_table(annotated.index, ["dropped", "contrast_probability"])
        fates, figures = Counter(index["dropped"].to_pylist()), found[annotated.month]
        figures.replies = len(index)
        figures.joined = (len(index) - sum(fates[reason] for reason in _NOT_JOINED), len(index))
        aligned = index["contrast_probability"].filter(index["dropped"].is_null()).to_numpy()
        # The classifier's own threshold, since a release that keeps everything would hide any change.
        figures.contrastive = (int((aligned >= annotations.classifier.threshold).sum()), len(aligned))

    for annotated in store.read(layout.CMV_ANNOTATIONS, CmvAnnotations).months:
        if annotated.month in found:
            index = store.read_table(annotated.index, ["reply_hash", "thread_created_utc"])
            replies = index["reply_hash"]
            with_post = replies.filter(pc.is_valid(index["thread_created_utc"]))
            found[annotated.month].cmv_joined = (len(with_post.unique()), len(replies.unique()))
    return dict(found)


def _add_dump(figures: Figures, scan: Scan, month: str) -> None:
    kind = "comments" if "t1" in scan.kinds else "posts"
    lines = figures.lines.setdefault(kind, Lines())
    days = {day: count for day, count in scan.days.items() if day.startswith(month)}
    lines.count += round(scan.counts.lines * sum(days.values()) / max(1, sum(scan.days.values())))
    lines.days.update(days)
    lines.burst = max(lines.burst, lines_per_sample(scan.counts))
    is_history = scan.subreddit and len(scan.months) > 1  # which begins when its subreddit did
    lines.first_day = min(lines.first_day, min(scan.days) if is_history else _FIRST_DAYS[kind])
    figures.cmv_rows += sum(p.rows for p in scan.parts if (p.table, p.month) == (parts.CMV, month))
    malformed, parsed = figures.malformed
    figures.malformed = (malformed + scan.counts.malformed, parsed + scan.counts.parsed)
