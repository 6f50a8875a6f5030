"""What needs all sources at once: finding duplicates and gathering titles. It reads hashes, not text."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rebut_pipelines.evidence.backend import Shard
from rebut_pipelines.evidence.cutting import CutPart
from rebut_schemas.evidence import DroppedArticle
from rebut_schemas.store import Store


@dataclass(frozen=True)
class Selection:
    shards: list[Shard]
    articles: Counter[str]
    dropped: dict[str, Counter[str]]
    titles: pa.Table


def select(store: Store, parts: Sequence[tuple[str, CutPart]]) -> Selection:
    """Of articles with the same words, the first in these parts is kept. Each part comes with its source."""
    digests = [store.read_table(part.digest) for _, part in parts]
    hashes = np.concatenate([np.empty(0, np.uint64), *(digest["words"].to_numpy() for digest in digests)])
    is_first = np.zeros(len(hashes), bool)
    # A copy that was too short to keep must not stand in for one that is not.
    usable = np.flatnonzero(np.concatenate([[], *(digest["passages"].to_numpy() for digest in digests)]))
    is_first[usable[np.unique(hashes[usable], return_index=True)[1]]] = True

    shards, titles, start = [], [np.empty(0, np.uint64)], 0
    articles: Counter[str] = Counter()
    dropped: dict[str, Counter[str]] = defaultdict(Counter)
    for (source, part), digest in zip(parts, digests, strict=True):
        first, start = is_first[start : start + len(digest)], start + len(digest)
        passages = digest["passages"].to_numpy()
        duplicates = np.flatnonzero(~first & (passages > 0))
        articles[source] += int(np.count_nonzero(passages[first]))
        dropped[source][DroppedArticle.TOO_SHORT.value] += int(np.count_nonzero(passages == 0))
        dropped[source][DroppedArticle.DUPLICATE.value] += len(duplicates)
        if rows := int(passages[first].sum()):
            shards.append(Shard(source, part.passages, tuple(duplicates.tolist()), rows))
        title = digest["title"].to_numpy()
        titles.append(title[(digest["wikipedia"].to_numpy() | ("wikipedia" in source.lower())) & (title > 0)])
    return Selection(shards, articles, dropped, pa.table({"title": np.unique(np.concatenate(titles))}))
