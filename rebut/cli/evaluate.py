"""The group of evaluation commands. Each generator adds its own."""

import typer

app = typer.Typer(
    name="evaluate", help="Score a generator, and print its paper's table.", no_args_is_help=True
)
