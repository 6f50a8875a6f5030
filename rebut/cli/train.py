"""The training commands."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

import rebut
from rebut.cli import output
from rebut.cli.options import Config, Json, Preset, Set, read_settings
from rebut_schemas.settings import check_preset

app = typer.Typer(name="train", help="Train a generator, or the contrast classifier.", no_args_is_help=True)


@app.command()
def contrast(
    labels: Annotated[Path, typer.Argument(help="JSONL or CSV with `parent`, `reply` and `label`.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder to save the classifier and its card in.")
    ] = None,
    config: Config = None,
    preset: Preset = None,
    assignments: Set = None,
    as_json: Json = False,
) -> None:
    """Train the classifier that tells contrastive claims from jokes and corrections."""
    check_preset("contrast", preset)
    classifier = rebut.train_contrast(labels, out=out, settings=read_settings(config, assignments, preset))
    report = classifier.report
    if as_json:
        print(json.dumps({"version": classifier.version, **report.model_dump(mode="json")}))
        return
    print(
        f"Trained on {report.rows_used:,} of {report.rows_read:,} rows. {report.folds}-fold cross-validation:"
    )
    output.print_table(
        ["method", "precision", "recall", "F-score", "ROC AUC"],
        [[row.name, row.precision, row.recall, row.f_score, row.roc_auc] for row in report.scores],
    )
    chosen = report.chosen
    print(f"Threshold {chosen.threshold:g}: precision {chosen.precision:.3f}, recall {chosen.recall:.3f}.")
    if out is None:
        print("Not saved: give --out FOLDER to keep it.")
    else:
        print(f"Use it with: rebut build DUMP... --set {shlex.quote(f'annotate.classifier={out}')}")
