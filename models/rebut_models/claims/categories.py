"""Each subreddit's three category levels (4.2), as the training data gave them."""

import json
from collections.abc import Iterable, Mapping
from typing import Self

import pyarrow as pa

from rebut_schemas.errors import StoreError

LEVELS = ("category_1", "category_2", "category_3")
Levels = tuple[str | None, ...]

_FORMAT_VERSION = 1
_UNKNOWN: Levels = (None,) * len(LEVELS)


class Categories:
    def __init__(self, subreddits: Mapping[str, Levels]) -> None:
        self._subreddits = dict(sorted(subreddits.items()))
        names = ({levels[n] or "" for levels in subreddits.values()} - {""} for n in range(len(LEVELS)))
        self._ids = [{name: id_ for id_, name in enumerate(sorted(level), 1)} for level in names]

    @classmethod
    def build(cls, batches: Iterable[pa.RecordBatch]) -> Self:
        subreddits: dict[str, Levels] = {}
        columns = ["subreddit", *LEVELS]
        for batch in batches:
            distinct = pa.table(batch.select(columns)).group_by(columns, use_threads=False).aggregate([])
            for row in distinct.to_pylist():
                levels = tuple(row[level] for level in LEVELS)
                if row["subreddit"] and any(levels):
                    subreddits[row["subreddit"].lower()] = levels
        return cls(subreddits)

    @property
    def sizes(self) -> list[int]:
        """How many ids each level has. 0 is the id of an unknown category."""
        return [len(ids) + 1 for ids in self._ids]

    def of(self, subreddit: str | None) -> Levels:
        """The name may be in any case, and may start with `r/` or `/r/`."""
        return self._subreddits.get((subreddit or "").strip().lower().strip("/").removeprefix("r/"), _UNKNOWN)

    def ids(self, subreddit: str | None) -> list[int]:
        return [ids.get(name or "", 0) for ids, name in zip(self._ids, self.of(subreddit), strict=True)]

    def files(self) -> dict[str, bytes]:
        stored = {"format_version": _FORMAT_VERSION, "subreddits": self._subreddits}
        return {"categories.json": json.dumps(stored).encode()}

    @classmethod
    def restore(cls, files: Mapping[str, bytes]) -> Self:
        stored = json.loads(files["categories.json"])
        if stored["format_version"] > _FORMAT_VERSION:
            raise StoreError("this model's categories have a newer format; upgrade rebut to read them")
        return cls({name: tuple(levels) for name, levels in stored["subreddits"].items()})
