"""Writing one month of `ftfy` and `ftfy_all`."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from rebut_pipelines.ftfy.categories import LEVELS, Categories
from rebut_pipelines.release.shards import WriteMonth
from rebut_schemas.store import Store


@dataclass(frozen=True)
class WriteFtfyMonth(WriteMonth):
    categories: Categories

    def batches(self, store: Store) -> Iterator[pa.Table]:
        start = 0
        for path in self.month.files:
            rows = self.with_fates(store.read_table(path), start)
            start += len(rows)
            names = rows["subreddit"].to_pylist()
            levels = [self.categories.get((name or "").lower(), (None,) * LEVELS) for name in names]
            for level in range(LEVELS):
                column = pa.array([found[level] for found in levels], pa.string())
                rows = rows.append_column(f"category_{level + 1}", column)
            yield rows
