"""For each annotated month, the few columns that decide what is released."""

import pyarrow as pa

from rebut_schemas.manifests import AnnotatedMonth
from rebut_schemas.store import Store, parquet_bytes


def write_index(store: Store, month: AnnotatedMonth, columns: list[str]) -> None:
    index = pa.concat_tables(store.read_table(path, columns) for path in month.files)
    store.write_bytes(month.index, parquet_bytes(index))
