"""Threads across months, cut into slices of root replies that workers can take apart from each other."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.cmv.months import Month
from rebut_pipelines.dumps.records import Record
from rebut_schemas.keys import key_of
from rebut_schemas.store import Store

_SLICE_REPLIES = 500


@dataclass(slots=True)
class Thread:
    posted: int | None = None
    post_month: Month | None = None
    replies: dict[Month, int] = field(default_factory=dict)
    """Its root replies by the month they were written in, for every month with any comment of it."""


@dataclass(frozen=True)
class Slice:
    """One month's root replies to some threads of one month. So a later reply leaves it as it is."""

    thread_month: str
    posts: Month | None
    """None for threads whose posts are missing."""
    replies: Month
    threads: list[str]
    size: int

    @property
    def key(self) -> str:
        return key_of(self.posts, self.replies, self.threads)

    def read(self, store: Store) -> Iterator[tuple[Record | None, list[Record]]]:
        """Each thread's post and replies."""
        found = records_of(store, self.posts.path("posts"), self.threads) if self.posts else []
        posts = {post["thread_id"]: post for post in found}
        replies = defaultdict(list)
        for reply in records_of(store, self.replies.path("replies"), self.threads):
            replies[reply["thread_id"]].append(reply)
        return ((posts.get(thread), replies[thread]) for thread in self.threads)


@dataclass(frozen=True)
class Threads:
    """Where every thread's rows are. It holds no text."""

    by_id: dict[str, Thread]
    with_deltas: dict[Month, list[str]]
    """The threads in which DeltaBot confirmed one that month."""

    def slices(self) -> list[Slice]:
        """In order of the replies' month, so that a worker reads each month once."""
        groups: defaultdict[tuple[Month, str, Month | None], list[tuple[int, str, int]]] = defaultdict(list)
        for name, thread in self.by_id.items():
            answered = [month for month, count in thread.replies.items() if count]
            for month in answered:
                home = (thread.post_month or answered[0]).name
                groups[month, home, thread.post_month].append(
                    (thread.posted or 0, name, thread.replies[month])
                )
        return [
            Slice(home, posts, month, names, size)
            for (month, home, posts), members in sorted(groups.items(), key=lambda g: (g[0][0].name, g[0][1]))
            for names, size in _packed(sorted(members))
        ]


def read_threads(store: Store, months: list[Month]) -> Threads:
    _read.cache_clear()  # `forget` changes those files under their own names
    by_id: defaultdict[str, Thread] = defaultdict(Thread)
    with_deltas = defaultdict(list)
    for month in months:
        for row in store.read_table(month.path("threads")).sort_by("thread_id").to_pylist():
            thread = by_id[row["thread_id"]]
            thread.replies[month] = row["replies_sum"]
            if thread.post_month is None and row["posted_min"] is not None:
                thread.posted, thread.post_month = row["posted_min"], month
            if row["confirms_any"]:
                with_deltas[month].append(row["thread_id"])
    return Threads(dict(by_id), dict(with_deltas))


def records_of(store: Store, path: str, threads: list[str]) -> list[Record]:
    table = _read(store, path)
    records: list[Record] = table.filter(pc.is_in(table["thread_id"], pa.array(threads))).to_pylist()
    return records


@lru_cache(maxsize=2)  # a worker takes several slices of one month in turn
def _read(store: Store, path: str) -> pa.Table:
    return store.read_table(path)


def _packed(members: list[tuple[int, str, int]]) -> Iterator[tuple[list[str], int]]:
    names, size = [], 0
    for _, name, replies in members:
        names.append(name)
        size += replies
        if size >= _SLICE_REPLIES:
            yield names, size
            names, size = [], 0
    if names:
        yield names, size
