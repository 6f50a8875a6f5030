"""Section 6.1: leaving out offensive language, by a list of words."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from rebut_models.text.files import read_text
from rebut_schemas.errors import InputError
from rebut_schemas.keys import key_of

# Swearing and slurs. Words that merely name a topic of debate, such as rape or pornography, are not here.
_DEFAULT = """
arsehole arseholes asshole assholes bitch bitches bitching bullshit cocksucker cocksuckers cunt cunts
dickhead dickheads dipshit douchebag douchebags dumbass fag faggot faggots fags fuck fucked fucker fuckers
fuckin fucking fucks gook gooks horseshit jackass kike kikes libtard libtards motherfucker motherfuckers
motherfucking nigga niggas nigger niggers raghead ragheads retard retards shit shithead shithole shits
shitting shitty spic spics towelhead trannies tranny twat twats wanker wankers wetback wetbacks whore whores
"""
_WORD = re.compile(r"[^\W_]+|[^\w\s\x00-\x7f’‘“”–—]")  # a word, or a symbol such as an emoji


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


@dataclass(frozen=True)
class OffensiveWords:
    """Entries match whole words, whatever their case, so that an innocent word that holds one passes."""

    entries: frozenset[tuple[str, ...]]

    @classmethod
    def load(cls, path: Path | None = None) -> Self:
        """The bundled list, or a file with a word or phrase on each line and comments after `#` or `;`."""
        lines = read_text(path).split("\n") if path else _DEFAULT.split()
        entries = frozenset(filter(None, (_words(line) for line in lines if line.lstrip()[:1] not in "#;")))
        if not entries:
            raise InputError(f"{path} lists no word")
        return cls(entries)

    @property
    def version(self) -> str:
        return key_of(sorted(self.entries))

    @cached_property
    def _lengths(self) -> set[int]:
        return set(map(len, self.entries))

    def found_in(self, text: str) -> bool:
        words = _words(text)
        runs = (zip(*(words[skip:] for skip in range(length)), strict=False) for length in self._lengths)
        return not all(map(self.entries.isdisjoint, runs))
