"""The commands that index and search evidence."""

import typer

app = typer.Typer()
