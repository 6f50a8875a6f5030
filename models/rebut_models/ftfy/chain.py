"""In a chain of FTFYs, what gets rewritten is often the parent's own marker: "FYFT" becomes "FTFY"."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz

from rebut_models.ftfy.marker import MARKER
from rebut_models.ftfy.passages import Marker
from rebut_models.ftfy.rewrite import Rewrite
from rebut_models.ftfy.window import SURE_SCORE

# The acronym's letters in any order, or its cousins "fixed it for you" and "fixed that for me".
_GARBLED = r"\b(?=[fty]{0,60}f)[fty]{4,60}\b|\bf[it]f[ym]\b"
_MARKER_LIKE = re.compile(f"{_GARBLED}|{MARKER.pattern}", re.IGNORECASE)
_ALIKE = 70  # per cent of the letters


def rewritten_marker(
    parent: str, parent_markers: Sequence[Marker], reply: str, rewrite: Rewrite | None
) -> tuple[str, str] | None:
    """The parent's marker and what the reply makes of it, if the reply rewrites nothing else."""
    if rewrite and not _MARKER_LIKE.fullmatch(edited := rewrite.content.text):
        if not parent_markers or rewrite.window.score >= SURE_SCORE:
            return None
        original = parent_markers[-1].text
        return (original, edited) if fuzz.ratio(original.lower(), edited.lower()) >= _ALIKE else None
    old, new = _MARKER_LIKE.findall(parent), _MARKER_LIKE.findall(reply)
    if not old or len(new) < 2:  # one of them is the reply's own marker
        return None
    changed = next((marker for marker in new if marker.lower() != old[-1].lower()), None)
    return (old[-1], changed) if changed else None
