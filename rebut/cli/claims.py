"""The commands of the claim generator."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from rebut import claims
from rebut.cli import evaluate, train
from rebut.cli.options import Config, Json, Preset, Set, Store, read_settings
from rebut.cli.output import Cell, print_table
from rebut.cli.ratings import with_interval
from rebut_models.training.extra import is_first_process
from rebut_schemas.errors import InputError
from rebut_schemas.evaluation import Claim, ClaimsEvaluation, Estimate, ReferenceScores
from rebut_schemas.models import Trained
from rebut_schemas.settings import check_preset

log = logging.getLogger("rebut")
app = typer.Typer()

Release = Annotated[str, typer.Option("--release", metavar="VERSION", help="The release to read pairs from.")]
Model = Annotated[str, typer.Option("--model", metavar="VERSION", help="The model version to use.")]


@train.app.command("claims")
def train_claims(
    release: Release = "latest",
    promote: Annotated[
        bool, typer.Option(help="Promote the model if it is the first, or no worse than the promoted one.")
    ] = True,
    store: Store = None,
    config: Config = None,
    preset: Preset = None,
    assignments: Set = None,
    as_json: Json = False,
) -> None:
    """Train the contrastive claim generator on a release's FTFY pairs. Presets: `tiny`, `paper`."""
    check_preset("claims", preset)
    settings = read_settings(config, assignments, preset)
    trained = claims.train_claims(store=store, release=release, settings=settings, promote=promote)
    if is_first_process():
        show_trained(trained, as_json)


@evaluate.app.command("claims")
def evaluate_claims(
    model: Model = "promoted",
    release: Release = "latest",
    split: Annotated[str, typer.Option(help="The split to score on: `test` or `validation`.")] = "test",
    references: Annotated[
        Path | None, typer.Option(help="Further references: CSV or JSONL with `reply_id` and `reference`.")
    ] = None,
    ablation: Annotated[
        bool,
        typer.Option("--ablation", help="Score the paper's five models, training those that are missing."),
    ] = False,
    sheet: Annotated[
        Path | None, typer.Option(help="Also write a blind rating sheet to this CSV file, its key beside it.")
    ] = None,
    sheet_size: Annotated[int, typer.Option(help="The most inputs on the sheet.")] = 100,
    sheet_seed: Annotated[int, typer.Option(help="Seeds the sheet's inputs and order.")] = 0,
    store: Store = None,
    config: Config = None,
    preset: Preset = None,
    assignments: Set = None,
    as_json: Json = False,
) -> None:
    """Score a claim generator, or with `--ablation` print all of the FTFY paper's Table 4."""
    check_preset("claims", preset)
    result = claims.evaluate_claims(
        store=store,
        model=model,
        release=release,
        split=split,
        references=references,
        ablation=ablation,
        settings=read_settings(config, assignments, preset) if config or assignments or preset else None,
        sheet=sheet,
        sheet_size=sheet_size,
        sheet_seed=sheet_seed,
    )
    if not is_first_process():
        return
    if as_json:
        print(result.model_dump_json())
    else:
        show_table(result)


@app.command()
def claim(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="TEXT", help="A claim, or `-` to read one a line from standard input."),
    ] = None,
    subreddit: Annotated[str | None, typer.Option(help="Where it was said, for its categories.")] = None,
    model: Model = "promoted",
    best: Annotated[int, typer.Option(min=1, metavar="N", help="The most claims to give.")] = 1,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Answer a claim with a contrastive one. Put `--` before text that starts with a dash."""
    if not (given := [*(words or ()), *(context.obj or ())]):
        raise typer.BadParameter("give the claim to answer", param_hint="TEXT")
    if not (text := " ".join(given)).strip():
        raise InputError("the text is empty")
    generator = claims.ClaimGenerator(store=store, model=model)
    if text != "-":
        _show_claims(generator.generate(text, subreddit=subreddit, best=best), as_json, "\n")
    elif not _answer_lines(generator, subreddit, best, as_json):
        raise typer.Exit(1)


def _answer_lines(generator: claims.ClaimGenerator, subreddit: str | None, best: int, as_json: bool) -> bool:
    """One line out for each line in, an empty one for a bad one. Whether all were good."""
    done, all_good = 0, True
    for lines in _arriving_lines():
        texts: dict[int, str] = {}
        for at, line in enumerate(lines):
            try:
                generator.check(text := line.decode("utf-8-sig"))
                texts[at] = text
            except (InputError, UnicodeDecodeError) as error:
                cause = error if isinstance(error, InputError) else "the text is not in UTF-8"
                log.error("line %d: %s", done + at + 1, cause)
                all_good = False
        found = generator.generate_many([*texts.values()], subreddits=[subreddit] * len(texts), best=best)
        answers = dict(zip(texts, found, strict=True))
        for at in range(len(lines)):
            _show_claims(answers.get(at, []), as_json, "\t")
        done += len(lines)
    return all_good


def _arriving_lines() -> Iterator[list[bytes]]:
    """The lines that have come so far: a file is decoded in batches, and a person is answered at once."""
    rest = b""
    while block := os.read(sys.stdin.fileno(), 2**16):
        *lines, rest = (rest + block).split(b"\n")
        yield lines
    if rest:
        yield [rest]


def _show_claims(found: list[Claim], as_json: bool, separator: str) -> None:
    if as_json:
        text = json.dumps([one.model_dump() for one in found])
    else:
        text = separator.join("".join(filter(str.isprintable, one.text)) for one in found)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), flush=True)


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


def show_table(result: ClaimsEvaluation) -> None:
    header = ["model", "decoding", "BLEU-4", "% match", "edit score"]
    decoding = {True: "constrained", False: "unconstrained", None: ""}
    names: list[list[Cell]] = [[row.system, decoding[row.constrained]] for row in result.rows]
    print(f"Release {result.release}, {result.split} split, against `{result.target}`: n = {result.n:,}")
    print_table(
        [*header[:2], "novelty", *header[2:], "version"],
        [
            [*name, _figure(row.novelty), *_figures(row.reddit), row.model or ""]
            for name, row in zip(names, result.rows, strict=True)
        ],
    )
    if further := [row.further for row in result.rows if row.further]:
        print(f"\nAgainst the further references: n = {further[0].n:,}")
        print_table(header, [[*name, *_figures(scores)] for name, scores in zip(names, further, strict=True)])
    print("\nIn brackets: 95% intervals.")
    if any(row.novelty.p_value is not None for row in result.rows):
        print("Better than the baseline that decodes alike, by paired bootstrap: * p < 0.05, ** p < 0.005.")


def _figures(scores: ReferenceScores) -> list[str]:
    return [_figure(scores.bleu), _figure(scores.partial_match), _figure(scores.edit_score)]


def _figure(estimate: Estimate) -> str:
    p_value = 1.0 if estimate.p_value is None else estimate.p_value
    return with_interval(estimate) + "*" * ((p_value < 0.05) + (p_value < 0.005))
