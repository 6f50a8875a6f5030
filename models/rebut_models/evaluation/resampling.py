"""Intervals and significance. Text is scored once; only its per-example statistics are resampled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rebut_schemas.evaluation import Estimate

Numbers = NDArray[np.float64]

RESAMPLES = 2_000
_Z = 1.959964


@dataclass(frozen=True)
class Measure:
    """A corpus score that is a function of sums over examples."""

    statistics: Numbers  # [examples, statistics]
    from_sums: Callable[[Numbers], float]
    is_share: bool = False

    @property
    def value(self) -> float:
        return self.from_sums(self.statistics.sum(axis=0))

    @cached_property
    def resampled(self) -> Numbers:
        """The score of each resample. Measures of one length share their resamples, which pairs them."""
        n, random = len(self.statistics), np.random.default_rng(0)
        draws = (np.bincount(random.integers(n, size=n), minlength=n) for _ in range(RESAMPLES))
        return np.array([self.from_sums(times @ self.statistics) for times in draws])


def mean(values: Sequence[float]) -> Measure:
    return Measure(np.column_stack([values, np.ones(len(values))]), _ratio)


def share(flags: Sequence[bool]) -> Measure:
    """The percentage of examples for which something holds."""
    return Measure(mean([100.0 * flag for flag in flags]).statistics, _ratio, is_share=True)


def estimate(measure: Measure, baseline: Measure | None = None) -> Estimate:
    """The score, its 95% interval and, given a baseline on the same examples, its significance."""
    low, high = _wilson(measure) if measure.is_share else np.percentile(measure.resampled, [2.5, 97.5])
    p_value = None if baseline is None else paired_bootstrap(measure, baseline)
    return Estimate(value=measure.value, low=low, high=high, p_value=p_value)


def paired_bootstrap(system: Measure, baseline: Measure) -> float:
    """Koehn (2004): the share of resamples on which the system fails to beat the baseline."""
    if len(system.statistics) != len(baseline.statistics):
        raise ValueError("a paired test needs both systems' scores on the same examples")
    failures = int(np.count_nonzero(system.resampled <= baseline.resampled + 1e-9))
    return (failures + 1) / (RESAMPLES + 1)


def _ratio(sums: Numbers) -> float:
    return float(sums[0] / sums[1])


def _wilson(measure: Measure) -> tuple[float, float]:
    """For a share of none or all, the bootstrap would claim certainty however few the examples."""
    n, rate = len(measure.statistics), measure.value / 100
    centre = rate + _Z**2 / (2 * n)
    margin = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2))
    scale = 100 / (1 + _Z**2 / n)
    return round(abs(centre - margin) * scale, 9), round((centre + margin) * scale, 9)
