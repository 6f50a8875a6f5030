"""Looking after model versions. A kind of model is "claims" or "arguments". Only scoring needs torch."""

from rebut.forms import Location
from rebut_models.training.extra import require_train_extra
from rebut_schemas.models import Models
from rebut_schemas.store import Store


def list_models(kind: str | None = None, *, store: Location | None = None) -> list[Models]:
    """For each kind that the store has, or the one given: its versions, the promoted one, and the history."""
    from rebut_pipelines.locking import open_store
    from rebut_pipelines.models import catalog

    found = catalog.all_models(Store.at(store))
    if not found:  # models can be served without the rest of the store
        open_store(Store.at(store))
    wanted = catalog.KINDS if kind is None else [catalog.as_kind(kind)]
    return [models for models in found if models.kind in wanted]


def promote(kind: str, version: str, *, store: Location | None = None, if_no_worse: bool = False) -> Models:
    """Put a version to use: whatever its score, or with `if_no_worse` only as a training would."""
    from rebut_pipelines.models import catalog, promotion

    opened = Store.at(store)
    if if_no_worse:
        require_train_extra()
        from rebut_pipelines.arguments import training as arguments
        from rebut_pipelines.claims import training as claims
        from rebut_pipelines.models.contest import promote_if_no_worse

        model = catalog.read_model(opened, catalog.as_kind(kind), version)
        if model.kind == "claims":
            promote_if_no_worse(opened, claims.recipe_of(opened, model), model)
        else:
            promote_if_no_worse(opened, arguments.recipe_of(opened, model), model)
    else:
        promotion.promote(opened, catalog.as_kind(kind), version)
    return list_models(kind, store=store)[0]


def undo_promotion(kind: str, *, store: Location | None = None) -> Models:
    """Go back to the version that was promoted before, or to none."""
    from rebut_pipelines.models import catalog, promotion

    promotion.undo_promotion(Store.at(store), catalog.as_kind(kind))
    return list_models(kind, store=store)[0]
