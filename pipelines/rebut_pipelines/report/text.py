"""People's text, made fit to show: of bounded length, with nothing that steers the display."""

import re
from urllib.parse import urlsplit

from rebut_models.ftfy.edits import align_words, gaps

# Control codes but tab and newline, the bidirectional controls, and lone surrogates.
_STEERING = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_PIECE = re.compile(r"<(?:url|user)>|\w+(?:['’]\w+)*|\S")
_LONGEST_SIDE = 600
_LONGEST_URL = 1000

Marked = list[tuple[str, bool]]
"""Stretches of a text, each with whether it is part of the edit."""


def clip(text: str | None, length: int) -> str:
    text = text or ""
    return text if len(text) <= length else f"{text[:length].rstrip()}…"


def visible(text: str) -> str:
    """With each character that would steer the display written as its code."""
    return _STEERING.sub(lambda found: f"[U+{ord(found[0]):04X}]", text)


def is_web_address(url: str | None) -> bool:
    if not url or len(url) > _LONGEST_URL or not url.isprintable():
        return False
    try:
        return url.lower().startswith(("http://", "https://")) and bool(urlsplit(url).hostname)
    except ValueError:
        return False


def mark_edit(before: str, after: str) -> tuple[Marked, Marked]:
    """A release aligns `edited`, which may be a fragment; this aligns whole sentences, generated ones too."""
    texts = clip(before, _LONGEST_SIDE), clip(after, _LONGEST_SIDE)
    old, new = (list(_PIECE.finditer(text)) for text in texts)
    changes = list(gaps(align_words([m[0] for m in old], [m[0] for m in new]), len(old), len(new)))
    return (
        _mark(texts[0], [old[gap] for gap, _ in changes]),
        _mark(texts[1], [new[gap] for _, gap in changes]),
    )


def _mark(text: str, runs: list[list[re.Match[str]]]) -> Marked:
    cuts = [0, *(at for run in runs if run for at in (run[0].start(), run[-1].end())), len(text)]
    return [(text[cuts[n] : cuts[n + 1]], n % 2 == 1) for n in range(len(cuts) - 1) if cuts[n] < cuts[n + 1]]
