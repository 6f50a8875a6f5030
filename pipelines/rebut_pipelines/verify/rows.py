"""The raw and annotated rows, which later releases are made from."""

import fnmatch

from rebut_pipelines.cmv.background import background_path
from rebut_pipelines.cmv.fitting import FOLDER, FROZEN
from rebut_pipelines.extract.catalog import scan_path
from rebut_pipelines.verify.findings import Findings, restore_or
from rebut_schemas import layout
from rebut_schemas.manifests import Annotations, CmvAnnotations, Extraction, KnownDump, Lookup, Part, Scan
from rebut_schemas.store import Store

_LATER = "later releases"
_ANNOTATE = restore_or("delete it and run `rebut annotate` with the same settings")


def check_raw(found: Findings) -> None:
    store, names = found.store, {}
    for path in _documents(store, layout.KNOWN_DUMPS):
        mend = restore_or("delete it and run `rebut extract` on all the store's dumps")
        if dump := found.document(path, KnownDump, _LATER, mend):
            names[dump.sha256[:20]] = dump.file.name
            mend = restore_or(f"delete {path} and run `rebut extract` on the dump {dump.file.name}")
            scan = found.document(scan_path(dump.sha256), Scan, _LATER, mend)
            _check_parts(found, scan.parts if scan else [], mend)
    for path in _documents(store, layout.LOOKUPS):
        name = names.get(path.rpartition("/")[2][:20], "that it was found in")
        mend = restore_or(f"delete {path} and run `rebut extract` on the dump {name}")
        lookup = found.document(path, Lookup, _LATER, mend)
        _check_parts(found, lookup.parts if lookup else [], mend)
    if store.exists(layout.EXTRACTION) or store.exists(layout.ANNOTATIONS):
        mend = restore_or("run `rebut extract` on any of the store's dumps")
        if extraction := found.document(layout.EXTRACTION, Extraction, _LATER, mend):
            parts = [
                *extraction.cmv,
                *(p for month in extraction.months for p in month.replies + month.copies),
            ]
            mend = restore_or("run `rebut extract` on all the store's dumps")
            _check_parts(found, [part for part in parts if part.path not in found.checked], mend)


def _check_parts(found: Findings, parts: list[Part], mend: str) -> None:
    for part in parts:
        found.file(part.path, f"{_LATER} of {part.month}" if part.month else _LATER, mend, part.rows)


def check_annotated(found: Findings) -> None:
    store, named = found.store, []
    if store.exists(layout.ANNOTATIONS):
        ftfy = found.document(layout.ANNOTATIONS, Annotations, _LATER, _ANNOTATE)
        named += [path for month in (ftfy.months if ftfy else []) for path in (*month.files, month.index)]
    if store.exists(layout.CMV_ANNOTATIONS) and (
        cmv := found.document(layout.CMV_ANNOTATIONS, CmvAnnotations, _LATER, _ANNOTATE)
    ):
        named += [*cmv.deltas, *(path for month in cmv.months for path in (*month.files, month.index))]
        named.append(background_path(FOLDER, cmv.background.version))
    listed = [*_documents(store, layout.ANNOTATED), *_documents(store, layout.ANNOTATED, "parquet")]
    for path in sorted({*named, *listed} - found.checked):
        if path.startswith(f"{layout.SHARD_LISTS}/"):
            found.file(path, _LATER, "Delete it. The next release writes it again.")
        elif path.startswith(f"{layout.VERDICTS}/"):
            found.file(path, "the next release", restore_or("delete it and run `rebut gate`"))
        elif path.startswith(f"{FOLDER}/") and not path.startswith(f"{FOLDER}/counts-"):
            mend = restore_or(f"delete {FROZEN} and run `rebut annotate`, which fits the background again")
            found.file(path, _LATER, mend)
        else:
            found.file(path, _LATER, _ANNOTATE)


def _documents(store: Store, folder: str, ending: str = "json") -> list[str]:
    # A file manager leaves hidden files of its own in any folder that it shows.
    return [path for path in fnmatch.filter(store.files(folder), f"*.{ending}") if "/." not in path]
