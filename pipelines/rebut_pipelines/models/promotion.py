"""Which version is in use. Each decision is added to a history, under the store's lock."""

from datetime import UTC, datetime
from typing import Literal

from rebut_pipelines.locking import writing
from rebut_pipelines.models.catalog import has_model, promotions_path, read_model, read_promotions
from rebut_schemas.errors import StoreError
from rebut_schemas.models import ModelKind, Promotion, Promotions
from rebut_schemas.store import Store


def record(
    store: Store, kind: ModelKind, action: Literal["promote", "decline", "undo"], version: str, reason: str
) -> None:
    """The caller holds the lock."""
    event = Promotion(action=action, version=version, at=datetime.now(UTC), reason=reason)
    store.write(promotions_path(kind), Promotions(history=[*read_promotions(store, kind).history, event]))


def promote(store: Store, kind: ModelKind, version: str) -> None:
    """Whatever its score."""
    with writing(store):
        found = read_model(store, kind, version).version
        if read_promotions(store, kind).promoted != found:
            record(store, kind, "promote", found, "by hand")


def undo_promotion(store: Store, kind: ModelKind) -> None:
    with writing(store):
        promoted = read_promotions(store, kind).promoted
        if promoted is None:
            raise StoreError(f"{store.location} has no promotion of any {kind} model to undo")
        record(store, kind, "undo", promoted, "by hand")
        while (earlier := read_promotions(store, kind).promoted) and not has_model(store, kind, earlier):
            record(store, kind, "undo", earlier, "it has been deleted")
