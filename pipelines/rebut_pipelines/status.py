"""What a store holds."""

from pydantic import BaseModel

from rebut_pipelines.extract.inventory import DumpStatus, dump_statuses
from rebut_pipelines.locking import open_store
from rebut_pipelines.models.catalog import all_models
from rebut_pipelines.release.reading import all_releases, latest_version
from rebut_schemas.manifests import Release
from rebut_schemas.models import Models
from rebut_schemas.months import month_range
from rebut_schemas.store import Store


class Status(BaseModel):
    store: str
    dumps: list[DumpStatus]
    months: list[str]
    """Those with comments."""
    gaps: list[str]
    """The months between them that have none."""
    latest: str | None
    releases: list[Release]
    models: list[Models] = []


def read_status(store: Store) -> Status:
    latest = latest_version(store)
    if latest is None:  # releases can be served without the rest of the store
        open_store(store)
    dumps = dump_statuses(store)
    months = sorted({month for dump in dumps if "t1" in dump.kinds for month in dump.months})
    gaps = sorted({*month_range(months[0], months[-1])} - {*months}) if months else []
    return Status(
        store=store.location,
        dumps=dumps,
        months=months,
        gaps=gaps,
        latest=latest,
        releases=all_releases(store),
        models=all_models(store),
    )
