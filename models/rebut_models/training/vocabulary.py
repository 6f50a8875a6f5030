"""Words and their ids. A corpus is counted and encoded in Arrow, so its text never becomes Python objects."""

import json
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rebut_schemas.errors import StoreError

PAD, UNK, START, END = range(4)
RESERVED = ("<pad>", "<unk>", "<s>", "</s>")

_FORMAT_VERSION = 1
_COUNTS = pa.schema({"values": pa.string(), "counts": pa.int64()})
_MERGE_EVERY = 1_000_000


class Vocabulary:
    """The four reserved tokens, then any special ones, then words by falling frequency.

    Text that spells a reserved token is unknown, so that it cannot end or pad a sequence.
    """

    PAD, UNK, START, END = PAD, UNK, START, END

    def __init__(self, tokens: Sequence[str]) -> None:
        """`tokens` is the whole list, the reserved ones included."""
        self.tokens = list(tokens)
        self._ids = {token: at for at, token in enumerate(self.tokens) if at >= len(RESERVED)}
        self._words = pa.array(self.tokens[len(RESERVED) :], pa.string())

    @classmethod
    def build(
        cls,
        columns: Iterable[pa.Array | pa.ChunkedArray],
        *,
        min_count: int = 1,
        max_size: int | None = None,
        specials: Sequence[str] = (),
    ) -> Self:
        """From lists of strings. `max_size` counts words only; ties are broken alphabetically."""
        fixed = list(dict.fromkeys([*RESERVED, *specials]))
        counts = _count(columns).filter((pc.field("counts") >= min_count) & ~pc.field("values").isin(fixed))
        words = counts.sort_by([("counts", "descending"), ("values", "ascending")])["values"]
        return cls([*fixed, *words[:max_size].to_pylist()])

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, token: str) -> bool:
        return token in self._ids

    def ids(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, UNK) for token in tokens]

    def encode(self, column: pa.Array | pa.ChunkedArray) -> pa.ListArray:
        """list<string> to list<int32>. A null list becomes an empty one."""
        found = pc.index_in(pc.list_flatten(column).cast(pa.string()), value_set=self._words)
        ids = np.asarray(pc.add(found, len(RESERVED)).fill_null(UNK), np.int32)
        ends = np.cumsum(np.asarray(pc.list_value_length(column).fill_null(0)))
        return pa.ListArray.from_arrays(pa.array(np.append(0, ends), pa.int32()), ids)

    def to_bytes(self) -> bytes:
        return json.dumps({"format_version": _FORMAT_VERSION, "tokens": self.tokens}).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        stored = json.loads(data)
        if stored["format_version"] > _FORMAT_VERSION:
            raise StoreError("this model's vocabulary has a newer format; upgrade rebut to read it")
        return cls(stored["tokens"])


def _count(columns: Iterable[pa.Array | pa.ChunkedArray]) -> pa.Table:
    total, pending, rows = _COUNTS.empty_table(), [], 0
    for column in columns:
        counted = pc.value_counts(pc.list_flatten(column).cast(pa.string()).drop_null())
        pending.append(pa.table(counted.flatten(), schema=_COUNTS))
        rows += len(counted)
        if rows > _MERGE_EVERY:
            total, pending, rows = _merge([total, *pending]), [], 0
    return _merge([total, *pending])


def _merge(counts: list[pa.Table]) -> pa.Table:
    summed = pa.concat_tables(counts).group_by("values", use_threads=False).aggregate([("counts", "sum")])
    return pa.table([summed["values"], summed["counts_sum"]], schema=_COUNTS)
