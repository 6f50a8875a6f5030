"""Attaching evidence to ChangeMyView pairs. The stage is imported on use."""

from collections.abc import Sequence

from rebut.forms import Location, SettingsLike, as_settings
from rebut_schemas.retrieval import Retrieval
from rebut_schemas.store import Store


def retrieve(
    *,
    store: Location | None = None,
    release: str = "latest",
    settings: SettingsLike = None,
    workers: int | None = None,
    beam_args: Sequence[str] = (),
) -> Retrieval:
    """Find passages and keyphrases for a release's pairs, and publish `cmv_system` and `cmv_oracle`."""
    from rebut_pipelines.jobs.runner import Runner
    from rebut_pipelines.retrieval import stage

    return stage.retrieve(
        Store.at(store), as_settings(settings).retrieve, Runner(workers, beam_args), release
    )
