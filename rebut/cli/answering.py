"""Reading the text that a generator is to answer, and printing its answers."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import typer
from pydantic import BaseModel

from rebut.cli.output import print_text
from rebut_schemas.errors import InputError

log = logging.getLogger("rebut")

Answer = TypeVar("Answer")


def given_text(context: typer.Context, words: list[str] | None, noun: str) -> str:
    """The words before and after `--`."""
    if not (given := [*(words or ()), *(context.obj or ())]):
        raise typer.BadParameter(f"give the {noun} to answer", param_hint="TEXT")
    if not (text := " ".join(given)).strip():
        raise InputError("the text is empty")
    return text


def answer_lines(
    check: Callable[[str], None],
    generate: Callable[[list[str]], list[list[Answer]]],
    show: Callable[[list[Answer]], None],
) -> None:
    """Show a list for each line of standard input. A bad line gets an empty one, and makes the status 1."""
    done, all_good = 0, True
    for lines in _arriving_lines():
        texts: dict[int, str] = {}
        for at, line in enumerate(lines):
            try:
                check(text := line.decode("utf-8-sig"))
                texts[at] = text
            except (InputError, UnicodeDecodeError) as error:
                cause = error if isinstance(error, InputError) else "the text is not in UTF-8"
                log.error("line %d: %s", done + at + 1, cause)
                all_good = False
        answers = dict(zip(texts, generate([*texts.values()]), strict=True))
        for at in range(len(lines)):
            show(answers.get(at, []))
        done += len(lines)
    if not all_good:
        raise typer.Exit(1)


def _arriving_lines() -> Iterator[list[bytes]]:
    """The lines that have come so far: a file is decoded in batches, and a person is answered at once."""
    rest = b""
    while block := os.read(sys.stdin.fileno(), 2**16):
        *lines, rest = (rest + block).split(b"\n")
        yield lines
    if rest:
        yield [rest]


def print_json_list(answers: Sequence[BaseModel]) -> None:
    print_text(json.dumps([answer.model_dump() for answer in answers]))
