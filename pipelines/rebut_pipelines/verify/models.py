"""Model versions and their promotions. It needs no torch."""

from collections.abc import Iterator
from functools import partial

from rebut_pipelines.models import catalog
from rebut_pipelines.release.shelf import versions_in
from rebut_pipelines.verify.findings import Findings, restore_or
from rebut_schemas import layout
from rebut_schemas.models import ModelKind, ModelVersion


def check_models(found: Findings) -> list[ModelVersion]:
    """Gives those whose manifests can be read."""
    return [model for kind in catalog.KINDS for model in _check_kind(found, kind)]


def _check_kind(found: Findings, kind: ModelKind) -> Iterator[ModelVersion]:
    store, path = found.store, catalog.promotions_path(kind)
    versions = versions_in(store, f"{layout.MODELS}/{kind}")
    if store.exists(path):
        affects = f"every use of the promoted {kind} model"
        mend = restore_or(f"delete it and run `rebut promote {kind} VERSION`")
        promotions = found.attempt(path, partial(catalog.read_promotions, store, kind), affects, mend)
        if promotions and promotions.promoted not in (None, *versions):
            mend = f"Copy that model from a backup, or run `rebut promote {kind} VERSION` with another."
            found.add(path, f"it promotes {promotions.promoted!a}, which is not here", affects, mend)
    for version in versions:
        path, affects = catalog.manifest_path(kind, version), f"{kind} model {version}"
        mend = restore_or(f"delete {path} and run `rebut train {kind}` with the same release and settings")
        model = found.attempt(path, partial(catalog.read_model, store, kind, version), affects, mend)
        if model and (model.kind, model.version) != (kind, version):
            found.add(path, f"it is the manifest of {model.kind} model {model.version!a}", affects, mend)
        elif model:
            for name in sorted({catalog.WEIGHTS, *model.files}):
                file = f"{catalog.version_folder(kind, version)}/{name}"
                found.attempt(file, partial(catalog.read_file, store, model, name), affects, mend)
            yield model
