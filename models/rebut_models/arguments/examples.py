"""What each model reads (5.1, 6.3) and what it learns to write, as ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import pyarrow as pa
from torch import Tensor

from rebut_models.arguments.words import PASSAGE, PHRASE, SENTENCE, first_tokens
from rebut_models.training.batching import pad
from rebut_models.training.vocabulary import END, START, Vocabulary
from rebut_schemas.arguments import ArgumentsSettings

_PHRASE_TOKENS = 10

_LISTS = {
    "source": pa.int32(),
    "phrase_words": pa.int32(),  # the memory's phrases, one after the other
    "phrase_numbers": pa.int16(),  # the phrase that each of those words belongs to, from 1
    "turns": pa.int16(),  # the sentence that each phrase is selected for, from 1; 0 for none
    "functions": pa.int8(),  # FILLER or CONTENT for each sentence
    "target": pa.int32(),
    "phrase_target": pa.int32(),  # what H&W's first decoder writes
}
EXAMPLES = pa.schema({**{name: pa.list_(kind) for name, kind in _LISTS.items()}, "length": pa.int32()})
FILLER, CONTENT = 1, 2

Phrase = tuple[str, ...]
Example = dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    statement: str
    passages: list[str] = field(default_factory=list)
    """Best first."""
    keyphrases: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """From a row of `cmv_system` or `cmv_oracle`."""
        return cls(row["statement"], [passage["text"] for passage in row["passages"]], row["keyphrases"])


@lru_cache(maxsize=50_000)
def phrase_of(text: str) -> Phrase:
    return tuple(_words(text, _PHRASE_TOKENS))


def memory_of(keyphrases: Iterable[str], most: int | None = None) -> dict[Phrase, str]:
    """The distinct phrases, each with its text as first given."""
    memory: dict[Phrase, str] = {}
    for text in keyphrases:
        if len(memory) == most:
            break
        if phrase := phrase_of(text):
            memory.setdefault(phrase, text)
    return memory


def turns_of(memory: Iterable[Phrase], plan: Sequence[Iterable[str]]) -> list[int]:
    """A phrase that several sentences touch counts for the first, since the planner may choose it once."""
    first: dict[Phrase, int] = {}
    for number, texts in enumerate(plan, 1):
        for text in texts:
            first.setdefault(phrase_of(text), number)
    return [first.get(phrase, 0) for phrase in memory]


def read_prompt(
    settings: ArgumentsSettings, vocabulary: Vocabulary, prompt: Prompt, memory: Iterable[Phrase]
) -> Example:
    phrases = [vocabulary.ids(phrase) for phrase in memory]
    source = [START, *vocabulary.ids(_words(prompt.statement, settings.max_statement_tokens))]
    if settings.model == "seq2seq_aug":
        source += [id_ for phrase in phrases for id_ in (PHRASE, *phrase)]
    if settings.passages and settings.model != "seq2seq":
        room = settings.max_passage_tokens
        for passage in prompt.passages:
            if words := _words(passage, room):
                source += [PASSAGE, *vocabulary.ids(words)]
                room -= len(words)
    return {
        "source": source,
        "phrase_words": [id_ for phrase in phrases for id_ in phrase],
        "phrase_numbers": [number for number, phrase in enumerate(phrases, 1) for _ in phrase],
        "turns": [0] * len(phrases),
        "length": len(source),
    }


def read_row(settings: ArgumentsSettings, vocabulary: Vocabulary, row: Mapping[str, Any]) -> Example:
    """A row of `cmv_oracle`."""
    prompt, most = Prompt.of(row), settings.max_argument_tokens
    memory = memory_of(prompt.keyphrases, settings.max_keyphrases)
    target: list[int] = []
    functions: list[int] = []
    plan: list[list[str]] = []
    for text, function, selected in zip(row["sentences"], row["functions"], row["selected"], strict=True):
        words = _words(text, most - 2)
        # Whole sentences only, so that the model learns to end within its limit.
        if len(target) + len(words) + 2 > most or len(plan) == settings.max_sentences:
            break
        if words:
            target += [*vocabulary.ids(words), SENTENCE]
            functions.append(CONTENT if function == "content" else FILLER)
            plan.append([prompt.keyphrases[index] for index in selected])
    turns = turns_of(memory, plan)
    example = read_prompt(settings, vocabulary, prompt, memory)
    example |= {"turns": turns, "functions": functions, "target": [*target, END]}
    example["length"] += len(target)
    if settings.model == "hua_wang":
        chosen = sorted((pair for pair in zip(turns, memory, strict=True) if pair[0]), key=lambda p: p[0])
        written = [id_ for _, phrase in chosen for id_ in (*vocabulary.ids(phrase), PHRASE)]
        example["phrase_target"] = [*written[: most - 1], END]
    return example


def collate(rows: pa.Table) -> dict[str, Tensor]:
    """Padded with zeros."""
    return {name: pad(rows[name])[0] for name in _LISTS}


def _words(text: str, most: int) -> list[str]:
    return [token.lower() for token in first_tokens(text, most)]
