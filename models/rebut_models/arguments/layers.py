"""The encoder (5.1) and the word decoder (5.3). Padding comes last in every sequence, so no LSTM packs."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rebut_models.arguments.words import FIRST_WORD

LAYERS = 2


class Memory(NamedTuple):
    """What a decoder attends to."""

    states: Tensor
    """[batch, length, hidden]."""
    real: Tensor
    """[batch, length], false for padding."""


def last_of(states: Tensor, real: Tensor) -> Tensor:
    """[batch, size]: each row's last state before its padding."""
    return states[torch.arange(len(states), device=states.device), real.sum(dim=1) - 1]


class BothWays(nn.Module):
    """One biLSTM layer.

    A packed LSTM misses the CPU's fused kernel. So each row is reversed within its own length instead, and
    both directions meet the padding only after the last word.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(inputs, hidden // 2, batch_first=True)
        self.backwards = nn.LSTM(inputs, hidden // 2, batch_first=True)

    def forward(self, inputs: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """Each direction's states, [batch, length, hidden / 2], in the order of the text."""
        places = torch.arange(real.numel(), device=real.device).view_as(real)
        mirrored = (2 * places[:, :1] + real.sum(dim=1, keepdim=True) - 1 - places).where(real, places)

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirrored.flatten()).view(values.shape)

        return self.forwards(inputs)[0], reverse(self.backwards(reverse(inputs))[0])


class Encoder(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = BothWays(width, hidden), BothWays(hidden, hidden)
        self.dropout = nn.Dropout(dropout)

    def forward(self, words: Tensor, real: Tensor) -> tuple[Memory, Tensor]:
        """h_i, and each layer's last state [batch, layers, hidden], from which the decoders start."""
        lower = self.first(words, real)
        upper = self.second(self.dropout(torch.cat(lower, dim=2)), real)
        last = [torch.cat([last_of(ahead, real), back[:, 0]], dim=1) for ahead, back in (lower, upper)]
        return Memory(torch.cat(upper, dim=2), real), torch.stack(last, dim=1)


class Stack(nn.Module):
    """A two-layer LSTM whose first layer can be trained alone."""

    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first = nn.LSTM(inputs, hidden, batch_first=True)
        self.second = nn.LSTM(hidden, hidden, batch_first=True)
        self.dropout = nn.Dropout(dropout)

    def forward(self, inputs: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The top states [batch, steps, hidden], and `hidden` and `cell` [batch, layers, hidden] anew."""
        hiddens, cells = (state.transpose(0, 1).contiguous() for state in (hidden, cell))
        lower, (h1, c1) = self.first(inputs, (hiddens[:1], cells[:1]))
        upper, (h2, c2) = self.second(self.dropout(lower), (hiddens[1:], cells[1:]))
        return upper, torch.stack([h1[0], h2[0]], dim=1), torch.stack([c1[0], c2[0]], dim=1)


class WordDecoder(nn.Module):
    """The realizer. With no plan it is the comparisons' decoder."""

    def __init__(
        self, ids: int, width: int, hidden: int, dropout: float, *, planned: bool = False, memories: int = 1
    ) -> None:
        super().__init__()
        self.from_word = nn.Linear(width, width)
        self.from_plan = nn.Linear(hidden, width, bias=False) if planned else None
        self.lstm = Stack(width, hidden, dropout)
        self.queries = nn.ModuleList(nn.Linear(hidden, hidden, bias=False) for _ in range(memories))
        self.combine = nn.Linear((1 + memories) * hidden, hidden)
        self.output = nn.Linear(hidden, ids)
        # Ids go by frequency, so start at Zipf's law. Else the tanh saturates to learn it, and stays so.
        self.output.bias.data = -(torch.arange(ids) - FIRST_WORD).clamp(min=0).add(3).log()

    def inputs(self, previous: Tensor, sentences: Tensor | None = None) -> Tensor:
        """tanh(W1 s_j + W2 y + b), from the previous words' embeddings and their sentences' states."""
        summed: Tensor = self.from_word(previous)
        if self.from_plan is not None and sentences is not None:
            summed = summed + self.from_plan(sentences)
        return summed.tanh()

    def attend(self, states: Tensor, memories: Sequence[Memory]) -> Tensor:
        """The states [batch, steps, hidden], each followed by its bilinear context in each memory."""
        parts = [states]
        for query, memory in zip(self.queries, memories, strict=True):
            scores = (query(states) @ memory.states.mT).masked_fill(~memory.real[:, None], -torch.inf)
            parts.append(scores.softmax(dim=2).to(memory.states.dtype) @ memory.states)
        return torch.cat(parts, dim=2)

    def predict(self, attended: Tensor) -> Tensor:
        """The logits of the next word: [..., ids]."""
        logits: Tensor = self.output(self.combine(attended).tanh())
        return logits
