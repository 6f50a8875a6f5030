"""Following DeltaBot's confirmations up to the root replies whose branches won them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.cmv.months import Month
from rebut_pipelines.cmv.threads import Threads
from rebut_pipelines.jobs.lanes import Progress
from rebut_pipelines.release.fingerprints import id_hash
from rebut_schemas import layout
from rebut_schemas.keys import key_of
from rebut_schemas.store import Store, parquet_bytes

LOGIC_VERSION = 1
"""Rises when the same threads would give other deltas."""

Link = Mapping[str, Any]

DELTAS = pa.schema([("reply_hash", pa.uint64()), ("giver", pa.int8())])


class Giver(IntEnum):
    """Of several deltas in one branch, the highest is recorded."""

    NOBODY = 0
    OTHER = 1
    UNKNOWN = 2
    POSTER = 3


@dataclass(frozen=True)
class TraceDeltas:
    """One month's confirmations. The reply is null where a comment on the way is in no dump."""

    month: Month
    sources: list[Month]
    threads: list[str]

    @property
    def weight(self) -> float:
        return len(self.threads)

    @property
    def path(self) -> str:
        key = key_of(LOGIC_VERSION, self.month, self.sources)
        return f"{layout.ANNOTATED_CMV}/deltas/{self.month.name}-{key}.parquet"

    def run(self, store: Store, progress: Progress) -> None:
        links: dict[str, Link] = {}
        confirmations: list[Link] = []
        for month in self.sources:
            table = store.read_table(month.path("links"))
            rows = table.filter(pc.is_in(table["thread_id"], pa.array([*self.threads, None]))).to_pylist()
            links |= {row["id"]: row for row in rows}
            confirmations += [row for row in rows if row["confirms"] and month == self.month]
        deltas = [_trace(confirmation, links) for confirmation in confirmations]
        store.write_bytes(self.path, parquet_bytes(pa.Table.from_pylist(deltas, DELTAS)))


def plan_deltas(threads: Threads) -> Iterator[TraceDeltas]:
    for month, names in threads.with_deltas.items():
        # A branch is older than its confirmation, so later months cannot change the result.
        sources = {
            source for name in names for source in threads.by_id[name].replies if source.name <= month.name
        }
        yield TraceDeltas(month, sorted(sources, key=lambda source: source.name), names)


def _trace(confirmation: Link, links: Mapping[str, Link]) -> dict[str, int | None]:
    """DeltaBot answers the award, which answers the winner."""
    award = comment = links.get(confirmation["parent_id"])
    passed = set()
    while comment and comment["parent_id"] != comment["thread_id"] and comment["id"] not in passed:
        passed.add(comment["id"])
        comment = links.get(comment["parent_id"])
    if not (award and comment) or comment is award or comment["id"] in passed:
        return {"reply_hash": None, "giver": Giver.NOBODY}
    poster = links.get(comment["thread_id"], {}).get("author")
    if poster and award["author"]:
        giver = Giver.POSTER if poster == award["author"] else Giver.OTHER
    else:
        giver = Giver.UNKNOWN
    return {"reply_hash": id_hash(comment["id"]), "giver": giver}
