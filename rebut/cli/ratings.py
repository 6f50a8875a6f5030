"""The commands for human rating studies."""

import typer

app = typer.Typer()
