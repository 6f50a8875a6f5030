"""Forgetting in the annotated stage. Files change under their own names, so nothing is annotated again."""

from collections.abc import Iterable

import pyarrow.compute as pc

from rebut_pipelines.cmv import fitting
from rebut_pipelines.cmv import selection as cmv_selection
from rebut_pipelines.cmv.background import background_path, save_backgrounds
from rebut_pipelines.forgetting.backgrounds import Counted, less, read_frozen
from rebut_pipelines.forgetting.raw import own_files
from rebut_pipelines.forgetting.rows import CMV, FTFY, Ids, Sides, among, blank_records
from rebut_pipelines.ftfy import selection as ftfy_selection
from rebut_pipelines.release.indexes import write_index
from rebut_schemas import layout
from rebut_schemas.manifests import AnnotatedMonth, Annotations, CmvAnnotations
from rebut_schemas.store import Store, parquet_bytes

_INDEX = "-index.parquet"


def forget_annotated(store: Store, gone: Ids, texts: list[Counted], ledger: str) -> None:
    """It goes by the folders and not the manifests, since an unfinished run leaves files in none."""
    _forget_pairs(store, layout.ANNOTATED_FTFY, FTFY, gone)
    _forget_pairs(store, f"{layout.ANNOTATED_CMV}/rows", CMV, gone)
    for path in own_files(store, f"{layout.ANNOTATED_CMV}/months", "-posts.parquet", "-replies.parquet"):
        if pc.any(among(store.read_table(path, ["id"]), "id", gone)).as_py():
            store.write_bytes(path, parquet_bytes(blank_records(store.read_table(path), gone)))
    if store.exists(layout.ANNOTATIONS):
        _mend_indexes(store, store.read(layout.ANNOTATIONS, Annotations).months, ftfy_selection.INDEX_COLUMNS)
    cmv = store.read(layout.CMV_ANNOTATIONS, CmvAnnotations) if store.exists(layout.CMV_ANNOTATIONS) else None
    _mend_indexes(store, cmv.months if cmv else [], cmv_selection.INDEX_COLUMNS)
    _forget_frozen(store, cmv, texts, ledger)


def _forget_pairs(store: Store, folder: str, sides: Sides, gone: Ids) -> None:
    paths = own_files(store, folder, ".parquet")
    indexes = {path for path in paths if path.endswith(_INDEX)}
    for path in (path for path in paths if not path.endswith(_INDEX)):
        if not pc.any(sides.concerned(store.read_table(path, sides.keys), gone)).as_py():
            continue
        before = store.read_table(path)
        if not (after := sides.blank(before, gone)).equals(before):
            # The month's index goes first, so that a kill cannot leave one that disagrees with its rows.
            month = path[: len(f"{folder}/YYYY-MM")]
            for index in [index for index in indexes if index.startswith(month)]:
                store.delete(index)
                indexes.remove(index)
            store.write_bytes(path, parquet_bytes(after))


def _mend_indexes(store: Store, months: Iterable[AnnotatedMonth], columns: list[str]) -> None:
    for month in months:
        if not store.exists(month.index):
            write_index(store, month, columns)


def _forget_frozen(store: Store, cmv: CmvAnnotations | None, texts: list[Counted], ledger: str) -> None:
    frozen = read_frozen(store)
    if frozen and frozen.ledger != ledger:
        after = less(store, frozen.version, texts, {*frozen.dumps}, frozen.newest_post or 0, frozen=True)
        if after:
            version = save_backgrounds(store, fitting.FOLDER, after)
            frozen = frozen.model_copy(
                update={"version": version, "fitted_as": frozen.fitted_version, "ledger": ledger}
            )
            store.write(fitting.FROZEN, frozen)
    if cmv and frozen and cmv.background.fitted_version == frozen.fitted_version:
        counts = {"version", "fitted_as", "ledger"}
        background = cmv.background.model_copy(update=frozen.model_dump(include=counts))
        store.update(layout.CMV_ANNOTATIONS, cmv.model_copy(update={"background": background}))
    elif cmv:  # an unfinished annotate has replaced its background
        store.delete(layout.CMV_ANNOTATIONS)
    kept = {fitting.FROZEN, background_path(fitting.FOLDER, frozen.version)} if frozen else set()
    store.keep_only(fitting.FOLDER, kept)
