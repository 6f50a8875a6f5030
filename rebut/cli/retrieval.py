"""The command that attaches evidence to a release."""

import logging
from typing import Annotated

import typer

from rebut import retrieval
from rebut.cli.options import BEAM_EPILOG, Config, Json, Set, Store, Workers, read_settings
from rebut.cli.output import Cell, print_table
from rebut_schemas.retrieval import ORACLE, SYSTEM, Fallback, Retrieval, Tally

log = logging.getLogger("rebut")

app = typer.Typer()


@app.command(epilog=BEAM_EPILOG)
def retrieve(
    context: typer.Context,
    store: Store = None,
    release: Annotated[str, typer.Option("--release", help="The release's version.")] = "latest",
    config: Config = None,
    assignments: Set = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Attach passages and keyphrases from the index to a release's ChangeMyView pairs."""
    settings = read_settings(config, assignments)
    published = retrieval.retrieve(
        store=store, release=release, settings=settings, workers=workers, beam_args=context.obj
    )
    show_retrieval(published, as_json)


def show_retrieval(published: Retrieval, as_json: bool) -> None:
    for note in published.notes:
        log.info("%s", note)
    if as_json:
        print(published.model_dump_json())
        return
    print(f"Retrieval {published.version}, of release {published.release} from index {published.index}\n")
    print_table(["", "training", "system (test)", "oracle (test)"], _table_2(published))
    print()
    system, oracle = published.tally(SYSTEM), published.tally(ORACLE)
    rows: list[list[Cell]] = [["rows", system.rows, oracle.rows]]
    rows += [
        [f"fallback: {name}", system.fallbacks.get(name, 0), oracle.fallbacks.get(name, 0)]
        for name in Fallback
    ]
    print_table(["all splits", "system", "oracle"], rows)
    print(
        f"\n{system.fallbacks.get(Fallback.NO_PASSAGE, 0):,} of {system.rows:,} statements have no passage."
    )


def _table_2(published: Retrieval) -> list[list[Cell]]:
    """The paper's. Statements are averaged over threads, and arguments over pairs."""
    threads = [published.tally(SYSTEM, split) for split in ("train", "test", "test")]
    pairs = [published.tally(ORACLE, split) for split in ("train", "test", "test")]
    evidence = [pairs[0], threads[1], pairs[2]]

    def means(tallies: list[Tally], total: str) -> list[Cell]:
        return [f"{getattr(tally, total) / tally.rows:.1f}" if tally.rows else "-" for tally in tallies]

    return [
        ["rows", *(tally.rows for tally in evidence)],
        ["words per statement", *means(threads, "statement_words")],
        ["words per argument", *means(pairs, "argument_words")],
        ["passages", *means(evidence, "passages")],
        ["keyphrases", *means(evidence, "keyphrases")],
    ]
