"""Raw rows on their way into the store, in bounded memory."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from rebut_schemas import layout, tables
from rebut_schemas.manifests import Part
from rebut_schemas.store import Store

REPLIES, COPIES, CMV, MALFORMED = "replies", "copies", "cmv", "malformed"
WANTED = {"t1": "wanted_comments", "t3": "wanted_posts"}

_SCHEMAS = {
    **dict.fromkeys((REPLIES, COPIES, CMV), tables.RECORD),
    **dict.fromkeys(WANTED.values(), tables.WANTED),
    MALFORMED: tables.MALFORMED,
}
_BUFFER_BYTES = 128 << 20
_ROW_OVERHEAD = 1000


class PartWriter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._parts: list[Part] = []
        self._rows: defaultdict[tuple[str, str], list[Mapping[str, Any]]] = defaultdict(list)
        self._bytes = 0

    def add(self, table: str, month: str, row: Mapping[str, Any]) -> None:
        self._rows[table, month].append(row)
        self._bytes += _ROW_OVERHEAD + len(row.get("text") or "")
        if self._bytes > _BUFFER_BYTES:
            self.flush()

    def flush(self) -> list[Part]:
        """Write what is buffered. Gives every part so far."""
        for (table, month), rows in sorted(self._rows.items()):
            path, _, _ = self._store.add_parquet(
                layout.RAW_PARTS, pa.Table.from_pylist(rows, _SCHEMAS[table])
            )
            self._parts.append(Part(table=table, month=month, path=path, rows=len(rows)))
        self._rows.clear()
        self._bytes = 0
        return self._parts
