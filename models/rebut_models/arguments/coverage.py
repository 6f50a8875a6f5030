"""Reranking (5.3): sorting beams by how many of their keyphrases they have said."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from rebut_models.arguments.words import SENTENCE
from rebut_models.decoding.beam import Beams

ANYWHERE = -1
_OUTWEIGHS = 1000.0  # any difference in log-probability between the beams of a search


@dataclass(frozen=True)
class Coverage:
    """A phrase is said once one of its content words is: the rule that labels the training data."""

    words: Tensor
    """[searches, words]: the ids that count, or -1."""
    phrases: Tensor
    """[searches, words]: the phrase that each belongs to."""
    turns: Tensor
    """[searches, words]: the sentence that it must be said in, from 1, or ANYWHERE."""

    @classmethod
    def of(cls, words: Tensor, phrases: Tensor, turns: Tensor, content: Tensor) -> Self:
        """`turns` is by phrase, with 0 for one not selected. `content` [ids] marks the content words."""
        turns = turns.gather(1, (phrases - 1).relu())
        return cls(words.where(content[words] & (turns != 0), -1), phrases, turns)

    def count(self, search: Tensor, tokens: Tensor) -> Tensor:
        """[rows]: the phrases said in `tokens` [rows, steps]."""
        sentence = 1 + (tokens == SENTENCE).cumsum(dim=1)[:, None]
        turns, phrases = self.turns[search, :, None], self.phrases[search]
        said = (self.words[search, :, None] == tokens[:, None]) & ((turns == sentence) | (turns == ANYWHERE))
        hits = phrases.new_zeros(len(search), phrases.shape[1] + 1)
        return (hits.scatter_add_(1, phrases, said.any(dim=2).long()) > 0).sum(dim=1)

    def count_one(self, search: int, tokens: Sequence[int]) -> int:
        return int(self.count(self.words.new_tensor([search]), self.words.new_tensor([tokens])))

    def rerank(self, beams: Beams, candidates: Tensor, totals: Tensor) -> Tensor:
        """When a search's likeliest continuation ends a sentence, its beams go by coverage first.

        Were any beam's ending enough, one that broke off just after a keyphrase would oust all the others.
        """
        search = beams.search

        def best(values: Tensor) -> Tensor:
            lowest = values.new_full((len(self.words),), -torch.inf)
            return lowest.scatter_reduce(0, search, values.amax(dim=1), "amax")[search]

        rows = (best(totals.where(candidates == SENTENCE, -torch.inf)) == best(totals)).nonzero()[:, 0]
        keys = totals.clone()
        keys[rows] += _OUTWEIGHS * self.count(search[rows], beams.tokens[rows])[:, None]
        return keys
