"""Reading raw rows, with one version of each record however many dumps hold it."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from rebut_schemas.manifests import Part
from rebut_schemas.store import Store

_PRECEDENCE = [("removed", "descending"), ("retrieved_utc", "descending")]


def one_of_each(records: pa.Table) -> pa.Table:
    """A removal mark wins, then the later retrieval. The other columns break ties, the keyed one last."""
    rest = sorted(set(records.column_names) - {"id", "removed", "retrieved_utc", "author"})
    order = [("id", "ascending"), *_PRECEDENCE, *((name, "descending") for name in [*rest, "author"])]
    ranked = records.sort_by(order)
    return ranked.take(pc.index_in(ranked["id"].unique(), ranked["id"]))


def read_parts(
    store: Store, parts: list[Part], lighten: Callable[[pa.Table], pa.Table] = lambda rows: rows
) -> pa.Table:
    """With 64-bit offsets, since one month's text can pass 2 GB. `lighten` gets each part on reading."""
    table = pa.concat_tables(lighten(store.read_table(part.path)) for part in parts)
    wide = [
        field.with_type(pa.large_string()) if field.type == pa.string() else field for field in table.schema
    ]
    return table.cast(pa.schema(wide))
