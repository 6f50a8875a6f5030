"""Writing one month of `cmv` and `cmv_all`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.cmv.deltas import Giver
from rebut_pipelines.release.shards import WriteMonth
from rebut_schemas.store import Store

_ORDER = ["thread_created_utc", "thread_id", "created_utc", "reply_id", "paragraph"]
_BATCH_ROWS = 5000
_FROM_POSTER = pa.array([None if giver == Giver.UNKNOWN else giver == Giver.POSTER for giver in Giver])


@dataclass(frozen=True)
class WriteCmvMonth(WriteMonth):
    givers: bytes

    def batches(self, store: Store) -> Iterator[pa.Table]:
        """A thread's replies may be from several months, and so from several files."""
        rows = self.with_fates(pa.concat_tables(_read(store, path) for path in self.month.files), 0)
        givers = np.frombuffer(self.givers, np.int8)
        rows = rows.append_column("delta", pa.array(givers != Giver.NOBODY))
        rows = rows.append_column("delta_from_poster", _FROM_POSTER.take(givers)).combine_chunks()
        order = pc.sort_indices(rows, [(name, "ascending") for name in _ORDER])
        threads = pc.run_end_encode(rows["thread_id"].take(order).combine_chunks())
        start = 0
        for end in threads.run_ends.to_pylist():  # a batch ends with a thread, and so does a shard
            if end - start >= _BATCH_ROWS or end == len(rows):
                yield rows.take(order[start:end])
                start = end


def _read(store: Store, path: str) -> pa.Table:
    """Every paragraph repeats its statement, which would be most of the month's memory."""
    rows = store.read_table(path)
    return rows.drop_columns("statement").append_column("statement", rows["statement"].dictionary_encode())
