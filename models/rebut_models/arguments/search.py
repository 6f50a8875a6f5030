"""Decoding (5.3): a beam search over a word decoder, for a batch of prompts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from rebut_models.arguments.layers import Memory, WordDecoder
from rebut_models.arguments.words import PASSAGE, PHRASE, SENTENCE
from rebut_models.decoding.beam import Beams, Hypothesis, Rerank, State, beam_search
from rebut_models.decoding.repeats import no_repeated_ngrams
from rebut_models.training.vocabulary import END, PAD, START, UNK

_no_repeats = no_repeated_ngrams(4)


@dataclass(frozen=True)
class WordSearch:
    """It writes units, each closed by `mark`: sentences, or H&W's keyphrases."""

    words: nn.Embedding
    decoder: WordDecoder
    memories: Sequence[Memory]
    beam_size: int
    placeholders: Sequence[int]
    """Ids besides the reserved ones that stand for no word."""
    mark: int = SENTENCE
    sentences: Tensor | None = None
    """The plan's states: [searches, sentences, hidden]."""
    counts: Tensor | None = None
    """[searches]: how many sentences the plan has."""

    def run(self, summary: Tensor, limit: int, rerank: Rerank | None = None) -> list[list[Hypothesis]]:
        """`limit` counts words, marks and the end."""
        done = torch.zeros(len(summary), dtype=torch.long, device=summary.device)
        return beam_search(
            self._step,
            {"hidden": summary, "cell": torch.zeros_like(summary), "done": done},
            done + limit,
            beam_size=self.beam_size,
            start=START,
            end=END,
            masks=[self._ban_repeats, self._ban_malformed],
            rerank=rerank,
        )

    def _step(self, beams: Beams) -> tuple[Tensor, State]:
        search, word = beams.search, beams.tokens[:, -1]
        done, sentence = beams.state["done"] + (word == self.mark), None
        if self.sentences is not None and self.counts is not None:
            sentence = self.sentences[search, done.minimum(self.counts[search] - 1)]
        inputs = self.decoder.inputs(self.words(word), sentence)[:, None]
        states, hidden, cell = self.decoder.lstm(inputs, beams.state["hidden"], beams.state["cell"])
        # A search's beams attend side by side, which spares each a copy of the encoder's states.
        place = torch.arange(len(search), device=search.device) - torch.searchsorted(search, search)
        table = states.new_zeros(len(self.memories[0].real), self.beam_size, states.shape[2])
        table[search, place] = states[:, 0]
        logits = self.decoder.predict(self.decoder.attend(table, self.memories)[search, place])
        return logits.log_softmax(dim=1), {"hidden": hidden, "cell": cell, "done": done}

    def _ban_repeats(self, beams: Beams, scores: Tensor) -> None:
        """Over the words alone. Marks move to the front, as numbers that match nothing."""
        is_word = (beams.tokens != self.mark) & (beams.tokens != START)
        unlike = -1 - torch.arange(is_word.shape[1], device=is_word.device)
        words = beams.tokens.where(is_word, unlike).gather(1, is_word.argsort(dim=1, stable=True))
        _no_repeats(replace(beams, tokens=words), scores)

    def _ban_malformed(self, beams: Beams, scores: Tensor) -> None:
        """Tokens that are no word, an empty unit, and an end within a unit or against the plan."""
        other_marks = {SENTENCE, PASSAGE, PHRASE} - {self.mark}
        scores[:, [PAD, UNK, START, *other_marks, *self.placeholders]] = -torch.inf
        word = beams.tokens[:, -1]
        closed = word == self.mark
        scores[:, self.mark].masked_fill_(closed | (word == START), -torch.inf)
        if self.counts is None:
            scores[:, END].masked_fill_(~closed, -torch.inf)
        else:
            finished = (beams.state["done"] == self.counts[beams.search]).nonzero()[:, 0]
            scores[:, END] = -torch.inf
            scores[finished] = -torch.inf
            scores[finished, END] = 0.0
