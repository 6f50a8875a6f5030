"""What the trainer needs of a generator."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa
from torch import Tensor, nn


@dataclass(frozen=True)
class Losses:
    total: Tensor
    """What is minimised: a mean over the batch, not a sum."""
    nll: Tensor
    """The words' negative log-likelihood, summed."""
    tokens: Tensor | int
    """How many words that sum is over."""
    parts: dict[str, Tensor] = field(default_factory=dict)
    """Further scalars to log."""


class Generator(Protocol):
    @property
    def model(self) -> nn.Module:
        """Its `forward(batch)` gives `Losses`. Every tensor of the batch is on the model's device.

        It draws random numbers from torch alone, and in eval mode is always fed the true previous word.
        """

    def examples(self, batches: Iterable[pa.RecordBatch], /) -> pa.Table:
        """A dataset's rows as ids, with no text, and an integer `length` to batch them by."""

    def collate(self, rows: pa.Table, /) -> dict[str, Tensor]:
        """Some of those examples as one batch."""

    def files(self) -> dict[str, bytes]:
        """What restores it, besides settings and weights: its vocabulary and the like."""
