"""The manifest that ends an extract: each month's raw rows, gathered from all dumps."""

from collections import defaultdict

from rebut_pipelines.extract import parts
from rebut_pipelines.extract.catalog import (
    LOGIC_VERSION,
    Catalog,
    lookup_path,
    lookup_prefix,
    questions,
    scan_path,
)
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Extraction, Input, Kind, Lookup, Part, RawMonth, Scan
from rebut_schemas.store import Store


def read_extraction(store: Store) -> Extraction:
    if not store.exists(layout.EXTRACTION):
        raise StoreError(f"nothing has been extracted into {store.location}; run `rebut extract DUMP` first")
    return store.read(layout.EXTRACTION, Extraction)


def finish_extraction(store: Store, catalog: Catalog) -> Extraction:
    """Write the manifest, then delete the raw files that it no longer leads to."""
    sources = {scan_path(sha256): scan.parts for sha256, scan in catalog.scans.items()}
    unsearched: defaultdict[str, set[Kind]] = defaultdict(set)
    notes = []
    for holder in catalog.scans.values():
        if late := catalog.unanswered(holder):
            # The dump is gone. What it gave an earlier edition of the asker is the best that is left of it.
            paths = sorted(path for path in catalog.lookups if path.startswith(lookup_prefix(holder)))
            notes.append(_deleted_too_soon(catalog, holder, late))
            for kind, month in _open_questions(store, holder, late):
                unsearched[month].add(kind)
        else:
            paths = [lookup_path(holder, asker) for asker in catalog.askers(holder)]
        sources |= {path: store.read(path, Lookup).parts for path in paths}

    months = _months(sources, unsearched)
    extraction = Extraction(
        key=key_of(
            [(scan.sha256, scan.logic_version) for scan in catalog.scans.values()], [m.key for m in months]
        ),
        logic_version=LOGIC_VERSION,
        inputs=sorted((_input(catalog, scan) for scan in catalog.scans.values()), key=lambda i: i.name),
        months=months,
        cmv=[part for held in sources.values() for part in held if part.table == parts.CMV],
        cmv_dumps=_cmv_dumps(catalog),
        notes=notes,
    )
    store.update(layout.EXTRACTION, extraction)
    for folder in (layout.SCANS, layout.LOOKUPS):
        store.keep_only(folder, set(sources))
    store.keep_only(layout.RAW_PARTS, {part.path for held in sources.values() for part in held})
    return extraction


def _months(sources: dict[str, list[Part]], unsearched: dict[str, set[Kind]]) -> list[RawMonth]:
    by_month: defaultdict[str, list[tuple[str, Part]]] = defaultdict(list)
    for source, held in sorted(sources.items()):
        for part in held:
            if part.table in (parts.REPLIES, parts.COPIES):
                by_month[part.month].append((source, part))
    months = []
    for month, found in sorted(by_month.items()):
        if replies := [part for _, part in found if part.table == parts.REPLIES]:
            kinds = sorted(unsearched.get(month, ()))
            # Keyed by the dumps' hashes and not by the parts', which would bring the author key in.
            key = key_of(LOGIC_VERSION, month, sorted({source for source, _ in found}), kinds)
            copies = [part for _, part in found if part.table == parts.COPIES]
            months.append(RawMonth(month=month, key=key, replies=replies, copies=copies, unsearched=kinds))
    return months


def _cmv_dumps(catalog: Catalog) -> dict[str, list[str]]:
    dumps: defaultdict[str, list[str]] = defaultdict(list)
    for sha256, scan in sorted(catalog.scans.items()):
        for month in sorted({part.month for part in scan.parts if part.table == parts.CMV}):
            dumps[month].append(sha256)
    return dict(dumps)


def _open_questions(store: Store, holder: Scan, askers: list[Scan]) -> set[tuple[Kind, str]]:
    return {
        (kind, month)
        for asker in askers
        for part in questions(holder, asker)
        for kind in holder.kinds
        if part.table == parts.WANTED[kind]
        for month in store.read_table(part.path)["reply_month"].unique().to_pylist()
    }


def _deleted_too_soon(catalog: Catalog, holder: Scan, askers: list[Scan]) -> str:
    names = ", ".join(sorted(catalog.files(asker)[0].name for asker in askers))
    return (
        f"{catalog.files(holder)[0].name} was deleted or moved, or is out of reach, and has not been "
        f"searched for the parents of replies in {names}. "
        "Those not found are dropped as parent_dump_deleted until it is added again."
    )


def _input(catalog: Catalog, scan: Scan) -> Input:
    name = min(file.name for file in catalog.files(scan))
    return Input(
        name=name,
        sha256=scan.sha256,
        size=scan.size,
        kinds=scan.kinds,
        months=scan.months,
        counts=scan.counts,
    )
