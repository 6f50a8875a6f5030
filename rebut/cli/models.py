"""The commands that look after model versions."""

import json
from typing import Annotated

import typer

from rebut import models
from rebut.cli import output
from rebut.cli.options import Json, Store
from rebut_schemas.models import Models

app = typer.Typer()

Kind = Annotated[str, typer.Argument(help="`claims` or `arguments`.")]


@app.command("models")
def list_models(
    kind: Annotated[str | None, typer.Argument(help="`claims` or `arguments`. Default: both.")] = None,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """List the model versions, and the history of their promotions."""
    found = models.list_models(kind, store=store)
    if as_json:
        print(json.dumps([listed.model_dump(mode="json") for listed in found]))
        return
    if not found:
        print(f"No models yet; `rebut train {kind or 'claims'}` makes one.")
        return
    output.show_models(found)
    if events := [(listed.kind, event) for listed in found for event in listed.history]:
        print()
        output.print_table(
            ["model", "version", "when (UTC)", "decision", "why"],
            [
                [name, event.version, f"{event.at:%Y-%m-%d %H:%M}", event.action, event.reason]
                for name, event in events
            ],
        )


@app.command()
def promote(
    kind: Kind,
    version: Annotated[str, typer.Argument(help="One that `rebut models` lists.")],
    if_no_worse: Annotated[
        bool, typer.Option("--if-no-worse", help="Only if it scores no worse than the promoted one.")
    ] = False,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Put a model version to use: whatever its score, unless `--if-no-worse` is given."""
    _show_promoted(models.promote(kind, version, store=store, if_no_worse=if_no_worse), as_json)


@app.command()
def undo_promotion(kind: Kind, store: Store = None, as_json: Json = False) -> None:
    """Go back to the model version that was promoted before."""
    _show_promoted(models.undo_promotion(kind, store=store), as_json)


def _show_promoted(found: Models, as_json: bool) -> None:
    if as_json:
        print(found.model_dump_json())
    elif found.promoted:
        print(f"The promoted {found.kind} model is {found.promoted}.")
    else:
        print(f"No {found.kind} model is promoted now.")
