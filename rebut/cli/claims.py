"""The commands of the claim generator."""

import typer

app = typer.Typer()
