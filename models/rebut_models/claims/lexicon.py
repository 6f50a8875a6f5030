"""The generator's words: their ids, their usual case, and stand-ins for a source's unknown words."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from rebut_models.claims.targets import is_new
from rebut_models.training.vocabulary import RESERVED, Vocabulary
from rebut_schemas.claims import ClaimsSettings
from rebut_schemas.errors import StoreError

_FORMAT_VERSION = 1


class Lexicon:
    """Words are in lower case, so no text can spell the special tokens, which are in capitals.

    A source's first unknown word is UNKNOWN-1 on both sides of its pair, its second UNKNOWN-2, and so on.
    The model thus learns to copy words that it has never seen, and its output says which one it means.
    """

    def __init__(self, vocabulary: Vocabulary, spellings: dict[str, str]) -> None:
        self.vocabulary = vocabulary
        self._spellings = spellings
        self.stand_ins = self._ids_of("UNKNOWN-")
        self.deletes = self._ids_of("DELETE-")

    @classmethod
    def build(cls, settings: ClaimsSettings, sentences: Callable[[], Iterable[pa.Array]]) -> Self:
        kinds = ("UNKNOWN", "DELETE") if settings.edits else ("UNKNOWN",)
        vocabulary = Vocabulary.build(
            (pa.ListArray.from_arrays(lists.offsets, pc.utf8_lower(lists.values)) for lists in sentences()),
            min_count=settings.min_word_count,
            max_size=settings.vocabulary_size,
            specials=[f"{kind}-{n}" for kind in kinds for n in range(1, settings.max_tokens + 1)],
        )
        # A sentence's first word says nothing of its usual case.
        forms = Vocabulary.build(pc.list_slice(lists, 1) for lists in sentences()).tokens
        commonest = {form.lower(): form for form in reversed(forms)}
        return cls(vocabulary, {w: form for w, form in commonest.items() if w != form and w in vocabulary})

    def __len__(self) -> int:
        return len(self.vocabulary)

    def unknown_words(self, source: Sequence[str]) -> dict[str, int]:
        """The id that stands in for each of them."""
        unknown = dict.fromkeys(word for word in source if word not in self.vocabulary)
        return dict(zip(unknown, self.stand_ins, strict=False))

    def ids(self, tokens: Sequence[str], source: Sequence[str]) -> list[int]:
        """Only a word that is neither known nor in the source becomes UNK."""
        unknown = self.unknown_words(source)
        return [
            unknown.get(token, id_) for token, id_ in zip(tokens, self.vocabulary.ids(tokens), strict=True)
        ]

    def tokens(self, ids: Sequence[int], source: Sequence[str]) -> list[str]:
        unknown = {id_: word for word, id_ in self.unknown_words(source).items()}
        return [unknown.get(id_, self.vocabulary.tokens[id_]) for id_ in ids]

    def spelling(self, word: str) -> str | None:
        """A known word's usual case."""
        return self._spellings.get(word, word) if word in self.vocabulary else None

    @cached_property
    def content(self) -> Tensor:
        """[ids], true for each word that is new unless the source has it."""
        content = torch.tensor([is_new(token, ()) for token in self.vocabulary.tokens])
        content[[*range(len(RESERVED)), *self.stand_ins]] = False
        return content

    def files(self) -> dict[str, bytes]:
        spellings = {"format_version": _FORMAT_VERSION, "spellings": self._spellings}
        return {
            "vocabulary.json": self.vocabulary.to_bytes(),
            "spellings.json": json.dumps(spellings, sort_keys=True).encode(),
        }

    @classmethod
    def restore(cls, files: Mapping[str, bytes]) -> Self:
        stored = json.loads(files["spellings.json"])
        if stored["format_version"] > _FORMAT_VERSION:
            raise StoreError("this model's spellings have a newer format; upgrade rebut to read them")
        return cls(Vocabulary.from_bytes(files["vocabulary.json"]), stored["spellings"])

    def _ids_of(self, prefix: str) -> list[int]:
        return [id_ for id_, token in enumerate(self.vocabulary.tokens) if token.startswith(prefix)]
