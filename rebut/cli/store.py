"""The commands that show a store and the settings, or fetch what they need."""

import json
from typing import Annotated

import typer

import rebut
from rebut.cli.options import Config, Json, Preset, Set, Store, read_settings
from rebut.cli.status import show_status
from rebut_schemas.settings import declared_settings

app = typer.Typer()


@app.command()
def status(
    everything: Annotated[
        bool, typer.Option("--all", help="List every dump and version, however many.")
    ] = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Show a store's months, gaps, releases, evidence and models, and which dumps may be deleted."""
    show_status(rebut.status(store=store), as_json, everything)


@app.command()
def fetch(config: Config = None, assignments: Set = None, as_json: Json = False) -> None:
    """Download language resources ahead of time, for images and offline workers."""
    resources = rebut.fetch(settings=read_settings(config, assignments))
    print(json.dumps(resources) if as_json else "\n".join(map(" ".join, resources.items())))


@app.command()
def settings(
    config: Config = None, preset: Preset = None, assignments: Set = None, as_json: Json = False
) -> None:
    """List every setting, with its value and its help."""
    values = read_settings(config, assignments, preset).model_dump(mode="json")
    if as_json:
        print(json.dumps(values))
        return
    for key, field in declared_settings().items():
        section, name = key.split(".")
        print(f"{key} = {json.dumps(values[section][name])}\n    {field.description}")
