"""Arrow fields that carry their own description, from which the reference page is made."""

import pyarrow as pa


def field(name: str, kind: pa.DataType, description: str) -> pa.Field:
    return pa.field(name, kind, metadata={"description": description})


def list_of(kind: pa.DataType) -> pa.DataType:
    return pa.list_(pa.field("element", kind))  # Parquet's name for it, so that schemas read back equal
