"""Logistic regression on soft labels, with its scaling and regularisation taken from the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

_STRENGTHS = (0.3, 1.0, 3.0, 10.0)  # scikit-learn's C
_INNER_FOLDS = 3
# A whole vector is scaled to a spread of 1, and a single number to this.
_NUMBER_SPREAD = 0.1


@dataclass(frozen=True)
class Examples:
    """`matrix` is (rows, columns); `shares` is (rows,): the share of each row's labels that say contrast."""

    matrix: Array
    shares: Array

    def __getitem__(self, rows: Indices) -> "Examples":
        return Examples(self.matrix[rows], self.shares[rows])

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(np.vstack([self.matrix, other.matrix]), np.hstack([self.shares, other.shares]))


@dataclass(frozen=True)
class Line:
    """Weights for unscaled features."""

    weights: Array
    intercept: float

    def logits(self, matrix: Array) -> Array:
        return matrix @ self.weights + self.intercept

    def probabilities(self, matrix: Array) -> Array:
        return np.asarray((1 + np.tanh(self.logits(matrix) / 2)) / 2)


def folds(shares: Array, count: int, seed: int) -> Iterator[tuple[Indices, Indices]]:
    """Training and held-out rows, each with its part of the contrastive ones."""
    yield from StratifiedKFold(count, shuffle=True, random_state=seed).split(shares, shares > 0.5)


def fit(examples: Examples, extra: Examples, sizes: Sequence[int]) -> Line:
    """Fit to both sets, with the regularisation that best predicts held-out rows of `examples`."""
    splits = list(folds(examples.shares, _INNER_FOLDS, seed=0))

    def held_out_loss(strength: float) -> float:
        return sum(
            _loss(_fit(examples[seen] + extra, sizes, strength), examples[held]) for seen, held in splits
        )

    return _fit(examples + extra, sizes, min(_STRENGTHS, key=held_out_loss))


def _fit(examples: Examples, sizes: Sequence[int], strength: float) -> Line:
    centre, scale = examples.matrix.mean(axis=0), _scale(examples.matrix, sizes)
    # A row whose labels disagree stands once on each side, weighted by its share of them.
    shares = np.column_stack([1 - examples.shares, examples.shares])
    rows, classes = np.nonzero(shares)
    model = LogisticRegression(C=strength, max_iter=1000)
    model.fit((examples.matrix[rows] - centre) * scale, classes, sample_weight=shares[rows, classes])
    weights = model.coef_[0] * scale
    return Line(weights, float(model.intercept_[0] - centre @ weights))


def _scale(matrix: Array, sizes: Sequence[int]) -> Array:
    """One factor for each feature, so that a vector's hundreds of columns do not drown the numbers."""
    widths = np.array(sizes)
    spreads = np.sqrt(np.add.reduceat(matrix.var(axis=0), np.cumsum(widths) - widths))
    wanted = np.where(widths == 1, _NUMBER_SPREAD, 1.0)
    return np.repeat(np.divide(wanted, spreads, out=np.zeros_like(wanted), where=spreads > 1e-9), widths)


def _loss(line: Line, examples: Examples) -> float:
    logits = line.logits(examples.matrix)
    return float((np.logaddexp(0, logits) - examples.shares * logits).sum())
