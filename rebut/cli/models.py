"""The commands that look after model versions."""

import typer

app = typer.Typer()
