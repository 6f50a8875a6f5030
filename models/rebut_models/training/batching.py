"""Batches of examples of like length, and their padding."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch import Tensor

from rebut_models.training.vocabulary import PAD

Rows = NDArray[np.intp]

_POOL = 100
"""Batches sorted together. Sorting a whole split would give the same batches in every epoch."""


def pad(column: pa.Array | pa.ChunkedArray, value: int = PAD) -> tuple[Tensor, Tensor]:
    """Lists of integers as [rows, longest], at least 1 wide, and their lengths as [rows]. Both int64."""
    lengths = np.array(pc.list_value_length(column).fill_null(0), np.int64)
    padded = np.full((len(lengths), lengths.max(initial=1)), value, np.int64)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.asarray(pc.list_flatten(column))
    return torch.from_numpy(padded), torch.from_numpy(lengths)


def sorted_batches(lengths: NDArray[np.integer], size: int) -> list[Rows]:
    order = np.argsort(lengths, kind="stable")
    return [order[at : at + size] for at in range(0, len(order), size)]


def shuffled_batches(lengths: NDArray[np.integer], size: int, seed: int, epoch: int) -> list[Rows]:
    """Every row once. The order depends on the arguments alone, so a resumed run finds it again."""
    random = np.random.default_rng([seed, epoch])
    order = random.permutation(len(lengths))
    pools = (order[at : at + size * _POOL] for at in range(0, len(order), size * _POOL))
    batches = [pool[rows] for pool in pools for rows in sorted_batches(lengths[pool], size)]
    return [batches[at] for at in random.permutation(len(batches))]
