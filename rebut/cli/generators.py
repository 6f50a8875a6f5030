"""The options and reports that both generators' commands share."""

from pathlib import Path
from typing import Annotated

import typer

from rebut.cli.ratings import with_interval
from rebut_schemas.evaluation import Estimate
from rebut_schemas.models import Trained

Release = Annotated[str, typer.Option("--release", metavar="VERSION", help="The release to read pairs from.")]
Model = Annotated[str, typer.Option("--model", metavar="VERSION", help="The model version to use.")]
Promote = Annotated[
    bool, typer.Option(help="Promote the model if it is the first, or no worse than the promoted one.")
]
Split = Annotated[str, typer.Option(help="The split to score on: `test` or `validation`.")]
Sheet = Annotated[
    Path | None, typer.Option(help="Also write a blind rating sheet to this CSV file, its key beside it.")
]
SheetSize = Annotated[int, typer.Option(help="The most inputs on the sheet.")]
SheetSeed = Annotated[int, typer.Option(help="Seeds the sheet's inputs and order.")]


def show_trained(trained: Trained, as_json: bool) -> None:
    if as_json:
        print(trained.model_dump_json())
        return
    model, best = trained.model, trained.model.history.best
    print(f"Model {model.version}{', which the store already had' * trained.reused}")
    print(f"Trained on {model.examples['train']:,} examples of release {model.data.release}.")
    print(
        f"Validation at epoch {best.number}: perplexity {best.validation_perplexity:.2f}, "
        f"{model.measure.name} {model.score:.2f}."
    )
    print(f"{'Promoted' if trained.promoted else 'Not promoted'}: {trained.reason}.")


def starred(estimate: Estimate) -> str:
    p_value = 1.0 if estimate.p_value is None else estimate.p_value
    return with_interval(estimate) + "*" * ((p_value < 0.05) + (p_value < 0.005))
