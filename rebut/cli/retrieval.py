"""The command that attaches evidence to a release."""

import typer

app = typer.Typer()
