"""The commands of the counter-argument generator."""

import typer

app = typer.Typer()
