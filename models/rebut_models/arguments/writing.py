"""From a batch of prompts to arguments: plan, realize, rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rebut_models.arguments.coverage import ANYWHERE, Coverage
from rebut_models.arguments.examples import EXAMPLES, Example, collate
from rebut_models.arguments.model import ArgumentModel, Batch
from rebut_models.arguments.search import WordSearch
from rebut_models.arguments.words import FIRST_WORD, PHRASE, SENTENCE, spell
from rebut_models.claims.lexicon import Lexicon
from rebut_models.decoding.beam import Hypothesis
from rebut_models.text.tokens import URL, USER
from rebut_models.training.vocabulary import END

Function = Literal["content", "filler"]


@dataclass(frozen=True)
class Sentence:
    text: str
    keyphrases: list[str]
    """Those planned for it, which it may not all say. Empty for a model with no planner."""
    function: Function | None
    """None for a model with no planner."""
    supported: bool | None = None
    """None for a model that does not check."""
    citation: int | None = None
    """The place, among the prompt's passages, of the one that entails it."""


@dataclass(frozen=True)
class Argument:
    text: str
    tokens: list[str]
    """In lower case."""
    score: float
    """The mean log-probability of a token."""
    sentences: list[Sentence]
    covered: int = 0
    """The keyphrases said, which ranks before `score`. 0 for a model that does not rerank."""
    passage_order: Sequence[int] | None = None
    """The places of the prompt's passages, best first, if the model ranks them again."""


class Request(NamedTuple):
    example: Example
    keyphrases: list[str]
    """The text of each phrase of the example."""
    forced: int
    """How many sentences its forced plan has, or 0 for the planner's own."""


_Outline = list[tuple[list[str], Function | None]]


def write(model: ArgumentModel, lexicon: Lexicon, requests: Sequence[Request]) -> list[list[Argument]]:
    settings, device, vocabulary = model.settings, model.words.weight.device, lexicon.vocabulary
    table = pa.Table.from_pylist([request.example for request in requests], EXAMPLES)
    batch = {name: tensor.to(device) for name, tensor in collate(table).items()}
    source, summary = model.encode(batch["source"])
    search = WordSearch(
        model.words, model.realizer, [source], settings.beam_size, vocabulary.ids([URL, USER])
    )
    turns = torch.full_like(batch["turns"], ANYWHERE)
    outlines: Sequence[_Outline | None] = [None] * len(requests)
    if model.planner is not None:
        search, turns, outlines = _plan(model, batch, summary, requests, search)
    if model.phrase_decoder is not None:
        first = replace(search, decoder=model.phrase_decoder, mark=PHRASE)
        best = [max(found, key=_rank) for found in first.run(summary, settings.max_argument_tokens)]
        written = pad_sequence([torch.tensor([*one.tokens, END]) for one in best], batch_first=True)
        phrases, summary = model.read_phrases(written.to(device), summary)
        search = replace(search, memories=[source, phrases])
    coverage = None
    if settings.rerank and settings.model in ("candela", "seq2seq_aug"):
        content = lexicon.content.to(device) & (torch.arange(len(lexicon), device=device) >= FIRST_WORD)
        coverage = Coverage.of(batch["phrase_words"], batch["phrase_numbers"], turns, content)

    arguments = []
    searched = search.run(summary, settings.max_argument_tokens, coverage.rerank if coverage else None)
    for row, (found, outline) in enumerate(zip(searched, outlines, strict=True)):
        # One that was cut off serves only when nothing ended.
        made = [
            _argument(one, outline, coverage.count_one(row, one.tokens) if coverage else 0, lexicon)
            for one in [one for one in found if one.ended] or found
        ]
        arguments.append(sorted(made, key=lambda argument: (argument.covered, argument.score), reverse=True))
    return arguments


def _plan(
    model: ArgumentModel, batch: Batch, summary: Tensor, requests: Sequence[Request], search: WordSearch
) -> tuple[WordSearch, Tensor, list[_Outline]]:
    assert model.planner is not None
    settings, phrases = model.settings, model.phrases(batch)
    turns, counts = model.planner.plan(summary, phrases, settings.keyphrase_threshold, settings.max_sentences)
    forced = counts.new_tensor([request.forced for request in requests])
    turns, counts = batch["turns"].where(forced[:, None] > 0, turns), forced.where(forced > 0, counts)
    planned = model.planner(summary, phrases, turns, int(counts.max()))
    outlines: list[_Outline] = [
        [
            (
                [text for text, turn in zip(request.keyphrases, own, strict=False) if turn == number],
                "content" if logit > 0 else "filler",
            )
            for number, logit in enumerate(content, 1)
        ]
        for request, own, content in zip(requests, turns.tolist(), planned.content.tolist(), strict=True)
    ]
    return replace(search, sentences=planned.states, counts=counts), turns, outlines


def _rank(hypothesis: Hypothesis) -> tuple[bool, float]:
    return hypothesis.ended, _score(hypothesis)


def _score(hypothesis: Hypothesis) -> float:
    return hypothesis.score / (len(hypothesis.tokens) + hypothesis.ended)


def _argument(hypothesis: Hypothesis, outline: _Outline | None, covered: int, lexicon: Lexicon) -> Argument:
    runs = groupby(hypothesis.tokens, key=lambda id_: id_ == SENTENCE)
    words = [[lexicon.vocabulary.tokens[id_] for id_ in ids] for is_mark, ids in runs if not is_mark]
    sentences = [
        Sentence(spell(tokens, lexicon), *(outline[number] if outline else ([], None)))
        for number, tokens in enumerate(words)
    ]
    text = " ".join(sentence.text for sentence in sentences)
    return Argument(text, [w for tokens in words for w in tokens], _score(hypothesis), sentences, covered)
