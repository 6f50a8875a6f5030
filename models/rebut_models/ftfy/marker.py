"""The marker that makes a comment an FTFY reply."""

import re

# The acronym is found inside words too: people glue it to the text before it, and stretch it.
_ACRONYM = r"(?<!f)f{1,20}+(?:t{1,20}+f{1,20}+){1,50}y+(?:f+y+)*|\bf\.t\.f\.y\b\.?"
_GAP = r"[\s*_^]{1,4}"  # the words may be emphasised or raised one by one
_SPELLED = rf"(?<![^\W_])(?a:fixed){_GAP}(?:that|it|this){_GAP}(?:for|4){_GAP}(?:you+|ya+|u)(?![^\W_])"

MARKER = re.compile(f"{_ACRONYM}|{_SPELLED}", re.IGNORECASE)
_LINK = re.compile(r"(?:https?://|www\.)[^\s)\]]+", re.IGNORECASE)

# Looser than MARKER, for JSON in any case, where a gap may be escapes. Most lines have the key `_prefixed"`.
MARKER_BYTES = (rb"[tf]fy", rb"f\.t\.f\.y", rb'fixed[^"a-z][^"]{0,23}(?:that|it|this)[^"]{1,24}(?:for|4)')


def has_marker(text: str) -> bool:
    """Whether the text carries the marker. Letters that happen to stand in a link do not count."""
    return bool(MARKER.search(text) and MARKER.search(_LINK.sub(" ", text)))
