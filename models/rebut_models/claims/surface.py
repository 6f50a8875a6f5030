"""From the model's lower-case tokens to text that reads like its source."""

import re
from collections.abc import Callable, Sequence

from rebut_models.ftfy.edits import align_words
from rebut_models.text.tokens import Token

_JOINS_LEFT = re.compile(r"[.,;:!?%)\]}…”’/-]+|['’](?:s|m|d|ll|re|ve)|n['’]?t", re.IGNORECASE)
_JOINS_RIGHT = re.compile(r"[(\[{$£€#“‘/-]")
_SENTENCE_END = re.compile(r"[.!?]+")


def readable(words: Sequence[str], source: Sequence[Token], spelling: Callable[[str], str | None]) -> str:
    """Copied stretches keep the source's case and spaces. `spelling` gives a known word's usual case."""
    lowered = [token.text.lower() for token in source]
    places = {j: i for i, j in align_words(lowered, words)}
    anywhere = {word: i for i, word in enumerate(lowered)}
    capitals = source[0].text[0].isupper()
    text, quoting, opened = "", False, False
    for j, word in enumerate(words):
        i = places.get(j, anywhere.get(word))
        form = (spelling(word) or word) if i is None else source[i].text
        copied_start = i is not None and _starts_sentence(lowered, i)
        if not _starts_sentence(words, j):
            if copied_start and form.istitle():  # its capital may have come from its place alone
                form = spelling(word) or form
        elif capitals and form.islower() and (j == 0 or j not in places):
            form = form[0].upper() + form[1:]

        if j in places and places.get(j - 1) == places[j] - 1:
            spaced = source[places[j] - 1].end < source[places[j]].start
        else:
            closes = word == '"' and quoting
            spaced = j > 0 and not (opened or closes or _JOINS_LEFT.fullmatch(word))
            if word == "-":
                spaced = j > 0 and i is not None and _stands_apart(source, i)
        text += " " * spaced + form
        quoting ^= word == '"'
        opened = (
            quoting if word == '"' else bool(_JOINS_RIGHT.fullmatch(word)) and not (word == "-" and spaced)
        )
    return text


def _starts_sentence(words: Sequence[str], index: int) -> bool:
    return index == 0 or bool(_SENTENCE_END.fullmatch(words[index - 1]))


def _stands_apart(source: Sequence[Token], index: int) -> bool:
    return index == 0 or source[index - 1].end < source[index].start
