"""The aligned phrases of section 3.2: the words that a rewrite takes out, and those that it puts in."""

from collections.abc import Iterable, Sequence

from rebut_models.ftfy.edits import align_words, gaps
from rebut_models.text.tokens import Token, is_stop_word

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_PUNCTUATION = ".,;:!?…\"'“”‘’()[]-–—"


def aligned_phrases(original: str, old: list[Token], rewritten: str, new: list[Token]) -> tuple[str, str]:
    """The removed and the added text. Case and punctuation count only if nothing else changed."""
    old_words, new_words = ([t for t in side if t.text.strip(_PUNCTUATION)] for side in (old, new))
    changes = _changes([fold(t.text) for t in old_words], [fold(t.text) for t in new_words])
    if changes:
        old, new = old_words, new_words
    else:
        changes = _changes([t.text for t in old], [t.text for t in new])
    return _text(original, (old[s] for s, _ in changes)), _text(rewritten, (new[s] for _, s in changes))


def fold(token: str) -> str:
    """The token's spelling, whatever its case and the shape of its apostrophes."""
    return token.casefold().translate(_STRAIGHT_QUOTES)


def _changes(old: list[str], new: list[str]) -> list[tuple[slice, slice]]:
    """The runs that differ. One stop word between two of them is shared by chance, and does not part them."""
    changes: list[tuple[slice, slice]] = []
    for gone, come in gaps(align_words(old, new), len(old), len(new)):
        if gone.start == gone.stop and come.start == come.stop:
            continue
        if changes and changes[-1][0].stop == gone.start - 1 and is_stop_word(old[gone.start - 1]):
            last_gone, last_come = changes.pop()
            gone, come = slice(last_gone.start, gone.stop), slice(last_come.start, come.stop)
        changes.append((gone, come))
    return changes


def _text(text: str, runs: Iterable[Sequence[Token]]) -> str:
    return " ".join(text[run[0].start : run[-1].end] for run in runs if run)
