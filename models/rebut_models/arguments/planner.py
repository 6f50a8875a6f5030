"""The text planning decoder (5.2): each sentence's keyphrases and function, and when to stop."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rebut_models.arguments.layers import Stack


class Phrases(NamedTuple):
    vectors: Tensor
    """[batch, phrases, width]: each the sum of its words' embeddings."""
    real: Tensor
    """[batch, phrases], false for padding."""


class Planned(NamedTuple):
    """What the planner makes of a given plan. All but `states` and `available` are logits."""

    states: Tensor
    """s_j: [batch, sentences, hidden]."""
    selection: Tensor
    """[batch, sentences, phrases]: whether sentence j should have a phrase, judged from s_(j-1)."""
    available: Tensor
    """[batch, sentences, phrases]: true for a phrase that no earlier sentence has."""
    content: Tensor
    """[batch, sentences]."""
    last: Tensor
    """[batch, sentences]: whether to stop after it."""


def chosen_by(turns: Tensor, sentences: int) -> Tensor:
    """[batch, sentences, phrases], from the sentence that each phrase is selected for [batch, phrases]."""
    return turns[:, None] == torch.arange(1, sentences + 1, device=turns.device)[:, None]


def select(logits: Tensor, available: Tensor, threshold: float) -> Tensor:
    """Of the available phrases [..., phrases], the top one and all that score above the threshold."""
    logits = logits.masked_fill(~available, -torch.inf)
    return (logits.sigmoid() > threshold).scatter(-1, logits.argmax(dim=-1, keepdim=True), True) & available


class Planner(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.start = nn.Parameter(torch.randn(width))
        self.lstm = Stack(width, hidden, dropout)
        self.query = nn.Linear(hidden, width, bias=False)
        self.bias = nn.Parameter(torch.zeros(()))  # few phrases are chosen, whatever their words
        self.function = nn.Sequential(nn.Linear(width + hidden, hidden), nn.Tanh(), nn.Linear(hidden, 1))
        self.stop = nn.Linear(hidden, 1)

    def forward(self, summary: Tensor, phrases: Phrases, turns: Tensor, sentences: int) -> Planned:
        """Follow a plan. `turns` [batch, phrases] has each phrase's sentence, from 1, or 0 for none."""
        vectors = phrases.vectors
        inputs = chosen_by(turns, sentences).to(vectors.dtype) @ vectors
        inputs = torch.cat([self.start.expand(len(inputs), 1, -1), inputs], dim=1)
        states = self.lstm(inputs, summary, torch.zeros_like(summary))[0]
        steps = torch.arange(sentences + 1, device=turns.device)[:, None]
        available = phrases.real[:, None] & ((turns[:, None] == 0) | (turns[:, None] > steps))
        logits = self._scores(states, phrases)
        context = (logits.sigmoid() * available).to(vectors.dtype) @ vectors
        content = self.function(torch.cat([context, states], dim=2)[:, 1:])[..., 0]
        states = states[:, 1:]
        return Planned(states, logits[:, :-1], available[:, :-1], content, self.stop(states)[..., 0])

    def plan(self, summary: Tensor, phrases: Phrases, threshold: float, most: int) -> tuple[Tensor, Tensor]:
        """The planner's own `turns`, and how many sentences each plan has [batch]."""
        turns = torch.zeros_like(phrases.real, dtype=torch.long)
        counts = torch.zeros_like(turns[:, 0])
        going = torch.ones_like(phrases.real[:, :1])
        start = self.start.expand(len(summary), 1, -1)
        states, hidden, cell = self.lstm(start, summary, torch.zeros_like(summary))
        for number in range(1, most + 1):
            available = phrases.real & (turns == 0) & going
            chosen = select(self._scores(states, phrases)[:, 0], available, threshold)
            turns, counts = turns.masked_fill(chosen, number), counts + going[:, 0]
            states, hidden, cell = self.lstm(chosen[:, None].float() @ phrases.vectors, hidden, cell)
            going = going & (self.stop(states[:, 0]) <= 0)
            if not going.any():
                break
        return turns, counts

    def _scores(self, states: Tensor, phrases: Phrases) -> Tensor:
        logits: Tensor = self.query(states) @ phrases.vectors.mT + self.bias
        return logits
