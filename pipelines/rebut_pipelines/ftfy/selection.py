"""Section 3.3: which annotated pairs are released, and in which split."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.release.corpus import Selection
from rebut_pipelines.release.splits import assign_splits, choose_dates
from rebut_schemas.settings import ReleaseSettings
from rebut_schemas.tables import SPLITS, Dropped

FATES = [*SPLITS, *map(str, Dropped)]
INDEX_COLUMNS = ["created_utc", "contrast_probability", "dropped", "original_hash", "rewritten_hash"]

_TRAIN = FATES.index("train")


def select(index: pa.Table, threshold: float, newest_month: str, settings: ReleaseSettings) -> Selection:
    """`index` holds the whole corpus in order of time, as numbers alone: about 40 bytes a pair."""
    created, probability, original, rewritten = (
        index[name].fill_null(0).to_numpy()
        for name in ("created_utc", "contrast_probability", "original_hash", "rewritten_hash")
    )
    fates = pc.index_in(index["dropped"], pa.array(FATES)).fill_null(_TRAIN).to_numpy().astype(np.int8)
    fates[(fates == _TRAIN) & (probability < threshold)] = FATES.index(Dropped.NOT_CONTRASTIVE)

    kept = np.flatnonzero(fates == _TRAIN)
    _, first = np.unique(np.column_stack([original[kept], rewritten[kept]]), axis=0, return_index=True)
    fates[np.delete(kept, first)] = FATES.index(Dropped.DUPLICATE)

    kept = np.flatnonzero(fates == _TRAIN)
    dates = choose_dates(created[kept], newest_month, settings)
    if dates:
        fates[kept] = assign_splits(created[kept], dates)
        if dates.test_end:
            fates[kept[created[kept] >= dates.test_end.timestamp()]] = FATES.index(Dropped.AFTER_TEST_END)

    train = fates == _TRAIN
    seen = np.concatenate([original[train], rewritten[train]])
    held_out = np.flatnonzero(~train & (fates < len(SPLITS)))
    repeats = np.isin(original[held_out], seen) | np.isin(rewritten[held_out], seen)
    fates[held_out[repeats]] = FATES.index(Dropped.REPEATS_TRAINING)
    return Selection(fates, dates)
