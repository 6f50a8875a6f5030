"""The three escapes that Reddit's API puts into a comment's Markdown."""

import re

_CHARACTERS = {"&gt;": ">", "&lt;": "<", "&amp;": "&"}
_ESCAPE = re.compile("|".join(_CHARACTERS))


def undo_escapes(text: str) -> str:
    """Give the Markdown as its writer typed it. One pass, so that a typed `&gt;` stays an entity."""
    return _ESCAPE.sub(lambda match: _CHARACTERS[match[0]], text)
