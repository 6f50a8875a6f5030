"""Which models have seen forgotten text. It is noted while the text is still there to be hashed."""

from collections.abc import Iterator, Set

import pyarrow as pa

from rebut_pipelines.forgetting.releases import Loss
from rebut_pipelines.models.catalog import all_models
from rebut_pipelines.models.overlap import Identity, seen_in
from rebut_schemas.forgetting import ExposedModel, Exposure
from rebut_schemas.store import Store

# Each is the part of its recipe's identity that tells one reply from the others of its thread.
_LEARNS_FROM = {
    "claims": ("ftfy", Identity(ids=["reply_id"])),
    "arguments": ("cmv", Identity(ids=[], texts=[["statement", "argument"]])),
}


def find_exposures(store: Store, losses: list[Loss], known: list[Exposure]) -> Iterator[Exposure]:
    """Those that are known, brought up to date."""
    before = {exposure.version: exposure for exposure in known}
    for model in (model for models in all_models(store) for model in models.versions):
        corpus, identity = _LEARNS_FROM[model.kind]
        old = before.get(model.version)
        seen = {"train": {*old.trained}, "validation": {*old.validated}} if old else {}
        if tables := [loss.rows[corpus] for loss in losses if len(loss.rows.get(corpus, ()))]:
            rows = pa.concat_tables(tables)
            for split in ("train", "validation"):
                found = rows["reply_id"].filter(seen_in(store, model, split, rows, identity))
                seen.setdefault(split, set()).update(found.to_pylist())
        if any(seen.values()):
            trained, validated = sorted(seen["train"]), sorted(seen["validation"])
            yield Exposure(kind=model.kind, version=model.version, trained=trained, validated=validated)


def exposed_to(store: Store, exposures: list[Exposure], ids: Set[str]) -> Iterator[ExposedModel]:
    """Of the models that the store still has."""
    by_version = {exposure.version: exposure for exposure in exposures}
    for models in all_models(store):
        for found in filter(None, (by_version.get(model.version) for model in models.versions)):
            trained, validated = len(ids & {*found.trained}), len(ids & {*found.validated})
            if trained or validated:
                yield ExposedModel(
                    kind=found.kind,
                    version=found.version,
                    promoted=found.version == models.promoted,
                    trained=trained,
                    validated=validated,
                )
