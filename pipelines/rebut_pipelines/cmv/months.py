"""One month of raw rows, sorted out: its posts, its root replies, and the bare shape of its threads.

Everything later reads these files, so that a new month reads little of the old ones.
"""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.extract.reading import one_of_each, read_parts
from rebut_pipelines.jobs.lanes import Progress
from rebut_schemas import layout
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Extraction, Manifest, Part
from rebut_schemas.store import Store, parquet_bytes

LOGIC_VERSION = 1
"""Rises when the same raw rows would be sorted out otherwise."""

CONFIRMATION = r"(?i)^\W*confirmed\W+1 (?:delta|point) awarded to"
_LINK_COLUMNS = ["id", "parent_id", "thread_id", "author", "confirms"]
_FEWEST_SCORES, _EARLY_SHARE = 20, 0.9


class MonthSummary(Manifest):
    scores: int
    """How many of people's comments have one."""
    scores_of_one: int

    @property
    def scored_too_early(self) -> bool:
        """Every comment starts at 1."""
        return self.scores >= _FEWEST_SCORES and self.scores_of_one >= _EARLY_SHARE * self.scores


@dataclass(frozen=True)
class Month:
    """Where a month's files are."""

    name: str
    key: str

    def path(self, table: str) -> str:
        return f"{layout.ANNOTATED_CMV}/months/{self.name}-{self.key}-{table}.parquet"

    @property
    def summary(self) -> str:
        return f"{layout.ANNOTATED_CMV}/months/{self.name}-{self.key}.json"

    @property
    def files(self) -> list[str]:
        return [*map(self.path, ("posts", "replies", "links", "threads")), self.summary]


@dataclass(frozen=True)
class SortMonth:
    month: Month
    parts: list[Part]
    dumps: list[str]

    @property
    def weight(self) -> float:
        return sum(part.rows for part in self.parts)

    def run(self, store: Store, progress: Progress) -> None:
        records = one_of_each(read_parts(store, self.parts, _lighten))
        post, root = _is_post(records), _is_root(records)
        threads = pa.table(
            {
                "thread_id": records["thread_id"],
                "posted": pc.if_else(post, records["created_utc"], None),
                "replies": root.cast(pa.int64()),
                "confirms": records["confirms"],
            }
        ).filter(pc.is_valid(records["thread_id"]))
        totals = [("posted", "min"), ("replies", "sum"), ("confirms", "any")]
        tables = {
            "posts": records.filter(post),
            "replies": records.filter(root),
            "links": records.select(_LINK_COLUMNS),
            "threads": threads.group_by("thread_id", use_threads=False).aggregate(totals),
        }
        for name, table in tables.items():
            store.write_bytes(self.month.path(name), parquet_bytes(table))
        scores = records["score"].filter(pc.and_not(pc.equal(records["author_kind"], "person"), post))
        ones = pc.sum(pc.equal(scores, 1), min_count=0).as_py()
        store.write(self.month.summary, MonthSummary(scores=len(scores.drop_null()), scores_of_one=ones))


def plan_months(extraction: Extraction) -> list[SortMonth]:
    """In order of time. Keyed by the dumps' hashes and not by the parts', which hold the author key."""
    tasks = []
    for name in sorted({part.month for part in extraction.cmv}):
        dumps = extraction.cmv_dumps.get(name) or sorted(dump.sha256 for dump in extraction.inputs)
        month = Month(name, key_of(LOGIC_VERSION, extraction.logic_version, name, dumps))
        tasks.append(SortMonth(month, [part for part in extraction.cmv if part.month == name], dumps))
    return tasks


def _is_post(records: pa.Table) -> pa.ChunkedArray:
    return pc.starts_with(records["id"], "t3_")


def _is_root(records: pa.Table) -> pa.ChunkedArray:
    return pc.starts_with(records["parent_id"], "t3_").fill_null(False)


def _lighten(records: pa.Table) -> pa.Table:
    """Most of the text is deeper in the threads, where only DeltaBot's verdicts matter."""
    root, text = _is_root(records), records["text"]
    by_deltabot = pc.equal(records["author_kind"], "deltabot")
    confirms = pc.and_(by_deltabot, pc.match_substring_regex(text, CONFIRMATION)).fill_null(False)
    changed = {
        "text": pc.if_else(pc.or_(root, _is_post(records)), text, None),
        "thread_id": pc.if_else(root, records["parent_id"], records["thread_id"]),
    }
    kept = records.drop_columns(list(changed))
    return pa.table(
        {**dict(zip(kept.column_names, kept.columns, strict=True)), **changed, "confirms": confirms}
    )
