"""Writing one month of `ftfy` and `ftfy_all`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.ftfy.categories import LEVELS, Categories
from rebut_pipelines.ftfy.selection import FATES
from rebut_pipelines.jobs.lanes import Progress
from rebut_pipelines.release.shards import ShardList, ShardWriter
from rebut_schemas import layout
from rebut_schemas.manifests import AnnotatedMonth
from rebut_schemas.store import Store
from rebut_schemas.tables import SPLITS

_SPLIT_OF = pa.array([fate if fate in SPLITS else None for fate in FATES])
_REASON_OF = pa.array([None if fate in SPLITS else fate for fate in FATES])


@dataclass(frozen=True)
class WriteMonth:
    month: AnnotatedMonth
    fates: bytes
    categories: Categories
    key: str

    @property
    def weight(self) -> float:
        return len(self.fates)

    @property
    def path(self) -> str:
        return f"{layout.SHARD_LISTS}/{self.month.month}-{self.key}.json"

    def run(self, store: Store, progress: Progress) -> None:
        everything = ShardWriter(store, "ftfy_all", self.month.month, None)
        kept = {split: ShardWriter(store, "ftfy", self.month.month, split) for split in SPLITS}
        fates = np.frombuffer(self.fates, np.int8)
        for path in self.month.files:
            rows = store.read_table(path)
            rows, fates = self._released(rows, fates[: len(rows)]), fates[len(rows) :]
            everything.add(rows)
            for split, writer in kept.items():
                writer.add(rows.filter(pc.equal(rows["split"], split)))
            progress.advance(len(rows))
        shards = {"ftfy_all": everything.close(), "ftfy": [s for w in kept.values() for s in w.close()]}
        store.write(self.path, ShardList(datasets=shards))

    def _released(self, rows: pa.Table, fates: np.ndarray) -> pa.Table:
        rows = rows.drop_columns("dropped").append_column("dropped", _REASON_OF.take(fates))
        rows = rows.append_column("split", _SPLIT_OF.take(fates))
        names = rows["subreddit"].to_pylist()
        levels = [self.categories.get((name or "").lower(), (None,) * LEVELS) for name in names]
        for level in range(LEVELS):
            column = pa.array([found[level] for found in levels], pa.string())
            rows = rows.append_column(f"category_{level + 1}", column)
        return rows
