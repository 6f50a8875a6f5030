"""Forgetting in the raw parts. They are named by their content, so the manifests that list them change."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from rebut_pipelines.cmv.months import CONFIRMATION
from rebut_pipelines.extract import parts
from rebut_pipelines.forgetting.rows import Ids, among, blank_records
from rebut_schemas import layout
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Extraction, Lookup, Part, Scan
from rebut_schemas.store import Store

_RECORDS = (parts.REPLIES, parts.COPIES, parts.CMV)


def own_files(store: Store, folder: str, *endings: str) -> list[str]:
    """Less those that a file manager leaves."""
    return [path for path in store.files(folder) if path.endswith(endings) and "/." not in path]


def raw_key(store: Store) -> str:
    """It changes whenever a record arrives."""
    return key_of([list(store.files(folder)) for folder in (layout.RAW_PARTS, layout.SCANS, layout.LOOKUPS)])


@dataclass(frozen=True)
class Raw:
    """Every manifest of raw rows, whether or not the extract that wrote it finished."""

    sources: dict[str, Scan | Lookup]
    extraction: Extraction | None

    @classmethod
    def read(cls, store: Store) -> Self:
        sources: dict[str, Scan | Lookup] = {}
        sources |= {path: store.read(path, Scan) for path in own_files(store, layout.SCANS, ".json")}
        sources |= {path: store.read(path, Lookup) for path in own_files(store, layout.LOOKUPS, ".json")}
        extracted = store.exists(layout.EXTRACTION)
        return cls(sources, store.read(layout.EXTRACTION, Extraction) if extracted else None)

    @property
    def dumps(self) -> set[str]:
        return {source.sha256 for source in self.sources.values() if isinstance(source, Scan)}

    def parts(self) -> dict[Part, set[str]]:
        """Each with the hashes of the scans that list it."""
        found: defaultdict[Part, set[str]] = defaultdict(set)
        for source in self.sources.values():
            for part in source.parts:
                found[part] |= {source.sha256} if isinstance(source, Scan) else set()
        if self.extraction:
            months = (part for month in self.extraction.months for part in month.replies + month.copies)
            for part in (*self.extraction.cmv, *months):
                found.setdefault(part, set())
        return dict(found)

    def records(self) -> dict[Part, set[str]]:
        return {part: dumps for part, dumps in self.parts().items() if part.table in _RECORDS}


def forget_raw(store: Store, raw: Raw, gone: Ids, threads: Ids) -> None:
    """`threads` are those with forgotten text."""
    rewritten = {part: _rewrite(store, part, gone, threads) for part in raw.records()}

    def renamed(old: list[Part]) -> list[Part]:
        return [rewritten.get(part, part) for part in old]

    for path, source in raw.sources.items():
        if renamed(source.parts) != source.parts:
            store.write(path, source.model_copy(update={"parts": renamed(source.parts)}))
    if found := raw.extraction:
        months = [
            month.model_copy(update={"replies": renamed(month.replies), "copies": renamed(month.copies)})
            for month in found.months
        ]
        store.update(
            layout.EXTRACTION, found.model_copy(update={"months": months, "cmv": renamed(found.cmv)})
        )
    store.keep_only(layout.RAW_PARTS, {part.path for part in renamed(list(raw.parts()))})


def _rewrite(store: Store, part: Part, gone: Ids, threads: Ids) -> Part:
    keys = store.read_table(part.path, ["id", "thread_id"])
    if not pc.any(pc.or_(among(keys, "id", gone), among(keys, "thread_id", threads))).as_py():
        return part
    before = store.read_table(part.path)
    after = blank_records(before, gone)
    if part.table == parts.CMV:
        after = _without_discussion(after, threads)
    if after.equals(before):
        return part
    return part.model_copy(update={"path": store.add_parquet(layout.RAW_PARTS, after)[0]})


def _without_discussion(records: pa.Table, threads: Ids) -> pa.Table:
    """Deeper comments quote and name people freely, and nothing is read of them but DeltaBot's verdict."""
    deep = pc.and_(among(records, "thread_id", threads), pc.starts_with(records["parent_id"], "t1_"))
    verdict = pc.struct_field(pc.extract_regex(records["text"], f"(?P<verdict>{CONFIRMATION})"), "verdict")
    text = pc.if_else(deep.fill_null(False), verdict, records["text"])
    return records.set_column(records.schema.get_field_index("text"), records.schema.field("text"), text)
