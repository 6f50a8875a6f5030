"""Plain text that remembers which of its characters were struck through or stressed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

PLAIN, STRESSED, STRUCK = ".", "*", "~"

_STRUCK_RUN = re.compile(f"{STRUCK}+")


@dataclass(frozen=True, slots=True)
class Styled:
    """`styles` has one of PLAIN, STRESSED and STRUCK for each character of `written`."""

    written: str
    styles: str

    @classmethod
    def of(cls, text: str, style: str = PLAIN) -> "Styled":
        return cls(text, style * len(text))

    @classmethod
    def join(cls, parts: Iterable["Styled"], separator: str = "") -> "Styled":
        parts = list(parts)
        return cls(
            separator.join(part.written for part in parts),
            (PLAIN * len(separator)).join(part.styles for part in parts),
        )

    def __getitem__(self, span: slice) -> "Styled":
        return Styled(self.written[span], self.styles[span])

    def strip(self) -> "Styled":
        return self[len(self.written) - len(self.written.lstrip()) : len(self.written.rstrip())]

    @property
    def text(self) -> str:
        """What is left without the struck words, with single spaces and no empty lines."""
        pieces: list[str] = []
        start = 0
        for run in [*_STRUCK_RUN.finditer(self.styles), None]:
            _close_gap(pieces, self.written[start : run.start() if run else None])
            start = run.end() if run else start
        lines = (" ".join(line.split()) for line in "".join(pieces).split("\n"))
        return "\n".join(line for line in lines if line)


def _close_gap(pieces: list[str], piece: str) -> None:
    """Add the text that follows a struck run, so that its punctuation is neither adrift nor doubled."""
    if pieces and re.match(r" *+(?:[,;:!?)]|\.(?!\w))", piece):
        piece = piece.lstrip(" ")
        pieces[-1] = pieces[-1].rstrip(" ,")
        if not pieces[-1] or pieces[-1].endswith((".", "!", "?", "\n")):
            piece = piece.lstrip(",;:.!?")
    if piece.strip(" ") or not pieces:
        pieces.append(piece)
    elif piece and not pieces[-1].endswith(" "):
        pieces[-1] += " "
