"""The commands of the counter-argument generator."""

import textwrap
from typing import Annotated

import typer

from rebut import counterarguments
from rebut.cli import evaluate, train
from rebut.cli.answering import answer_lines, given_text, print_json_list, print_text, printable
from rebut.cli.generators import (
    Model,
    Promote,
    Release,
    Sheet,
    SheetSeed,
    SheetSize,
    Split,
    show_trained,
    starred,
)
from rebut.cli.options import Config, Json, Preset, Set, Store, read_settings
from rebut.cli.output import Cell, print_table
from rebut_models.training.extra import is_first_process
from rebut_schemas.argument_results import Argument, ArgumentsEvaluation, ArgumentsRow, PlannerScores
from rebut_schemas.settings import check_preset

app = typer.Typer()


@train.app.command("arguments")
def train_arguments(
    release: Release = "latest",
    promote: Promote = True,
    store: Store = None,
    config: Config = None,
    preset: Preset = None,
    assignments: Set = None,
    as_json: Json = False,
) -> None:
    """Train the counter-argument generator on what `rebut retrieve` found. Presets: `tiny`, `paper`."""
    check_preset("arguments", preset)
    settings = read_settings(config, assignments, preset)
    trained = counterarguments.train_arguments(
        store=store, release=release, settings=settings, promote=promote
    )
    if is_first_process():
        show_trained(trained, as_json)


@evaluate.app.command("arguments")
def evaluate_arguments(
    model: Model = "promoted",
    release: Release = "latest",
    split: Split = "test",
    ablation: Annotated[
        bool,
        typer.Option("--ablation", help="Score the paper's six models, training those that are missing."),
    ] = False,
    sheet: Sheet = None,
    sheet_size: SheetSize = 100,
    sheet_seed: SheetSeed = 0,
    store: Store = None,
    config: Config = None,
    preset: Preset = None,
    assignments: Set = None,
    as_json: Json = False,
) -> None:
    """Score a counter-argument generator, or with `--ablation` print all of the CANDELA paper's Table 3."""
    check_preset("arguments", preset)
    result = counterarguments.evaluate_arguments(
        store=store,
        model=model,
        release=release,
        split=split,
        ablation=ablation,
        settings=read_settings(config, assignments, preset),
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
def argue(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="TEXT", help="A statement, or `-` to read one a line from standard input."),
    ] = None,
    model: Model = "promoted",
    best: Annotated[int, typer.Option(min=1, metavar="N", help="The most arguments to give.")] = 1,
    store: Store = None,
    as_json: Json = False,
) -> None:
    """Answer a statement with a counter-argument. Put `--` before text that starts with a dash."""
    text = given_text(context, words, "statement")
    generator = counterarguments.ArgumentGenerator(store=store, model=model)
    if text == "-":
        show = print_json_list if as_json else _show_in_one_line
        answer_lines(generator.check, lambda texts: generator.generate_many(texts, best=best), show)
    else:
        (print_json_list if as_json else show_arguments)(generator.generate(text, best=best))


def _show_in_one_line(found: list[Argument]) -> None:
    print_text("\t".join(printable(argument.text) for argument in found))


def show_arguments(found: list[Argument]) -> None:
    """Each argument with its plan, then the passages, which all of them share."""
    lines = []
    for argument in found:
        lines += [*_wrap(argument.text), ""]
        if any(sentence.function for sentence in argument.sentences):
            lines.append("Plan")
            for number, sentence in enumerate(argument.sentences, 1):
                phrases = "; ".join(sentence.keyphrases) or "no keyphrase"
                lines += _wrap(f"{number}. {sentence.function}: {phrases}", 2) + _wrap(sentence.text, 5)
            lines.append("")
    for argument in found[:1]:
        fallback = f" (fallback: {argument.fallback})" if argument.fallback else ""
        lines.append(f"{'Passages' if argument.passages else 'No passages'}{fallback}")
        for number, passage in enumerate(argument.passages, 1):
            lines += _wrap(f"{number}. {passage.title or '(no title)'} [{passage.source}]", 2)
            lines += _wrap(passage.url or "", 5) + _wrap(passage.text, 5)
    print_text("\n".join(lines))


def _wrap(text: str, indent: int = 0) -> list[str]:
    lines = textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False)
    return [" " * indent + printable(line) for line in lines]


def show_table(result: ArgumentsEvaluation) -> None:
    size = f"n = {result.n:,} arguments in {result.threads:,} threads"
    print(f"Release {result.release}, {result.split} split: {size}")
    header = ["model", "BLEU-2", "BLEU-4", "ROUGE-2", "METEOR", "words", "per sentence", "version"]
    for setup in ("system", "oracle"):
        print(f"\nWith {setup} retrieval")
        print_table(header, [_scores(row) for row in result.rows if row.setup == setup])
    print("\nIn brackets: 95% intervals.")
    print("Better than every comparison, by approximate randomisation: * p < 0.05, ** p < 0.005.")
    if result.wordnet:
        print("METEOR matched words, stems and WordNet's synonyms.")
    else:
        print("METEOR matched words and stems. For synonyms too, set retrieve.wordnet.")
    _show_diversity([row for row in result.rows if row.setup == "system"])
    if result.planners:
        print("\nThe planner on the oracle rows, given the true plan so far (%)")
        header = ["model", "keyphrase precision", "keyphrase recall", "function", "stopping"]
        print_table(header, [_planner(scores) for scores in result.planners])


def _scores(row: ArgumentsRow) -> list[Cell]:
    scores = [starred(score) for _, score in row.scores] if row.scores else ["-"] * 4
    lengths = [round(row.wording.words_per_argument), round(row.wording.words_per_sentence)]
    return [row.system, *scores, *lengths, row.model or ""]


def _show_diversity(rows: list[ArgumentsRow]) -> None:
    print("\nWith system retrieval: distinct n-grams in an argument, and % of words not in training's top K")
    first = rows[0].wording
    print_table(
        ["model", *(f"n={n}" for n in first.distinct_ngrams), *(f"K={top}" for top in first.uncommon_words)],
        [
            [
                row.system,
                *map(_figure, [*row.wording.distinct_ngrams.values(), *row.wording.uncommon_words.values()]),
            ]
            for row in rows
        ],
    )


def _planner(scores: PlannerScores) -> list[Cell]:
    figures = (
        scores.selection_precision,
        scores.selection_recall,
        scores.function_accuracy,
        scores.stop_accuracy,
    )
    return [scores.system, *map(_figure, figures)]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
