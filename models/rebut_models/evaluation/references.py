"""Further references from a file, like the rewrites that the FTFY paper's crowd workers wrote."""

from pathlib import Path

from rebut_models.text.files import read_records
from rebut_schemas.errors import InputError

_COLUMNS = {"reply_id", "reference"}


def read_references(path: Path) -> dict[str, list[str]]:
    """By `reply_id`, with its `t1_`. A pair may have several rows; those left empty are passed over."""
    references: dict[str, list[str]] = {}
    for line, record in read_records(path, lambda names: names >= _COLUMNS, "reply_id and reference"):
        if missing := sorted(_COLUMNS - record.keys()):
            raise InputError(f"{path}, line {line}: there is no {missing[0]}")
        name, given = str(record["reply_id"] or "").strip().lower(), record["reference"]
        if not name:
            raise InputError(f"{path}, line {line}: the reply_id is empty")
        for text in given if isinstance(given, list) else [given]:
            if not isinstance(text, str | None):
                raise InputError(f"{path}, line {line}: a reference must be text, not {text!r}")
            if text and text.strip():
                references.setdefault(f"t1_{name.removeprefix('t1_')}", []).append(" ".join(text.split()))
    if not references:
        raise InputError(f"{path} holds no reference")
    return references
