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

    def grouped(self, groups: Sequence[str]) -> "Measure":
        """The same score, with the examples of a group resampled as one, since they are not independent."""
        names, places = np.unique(groups, return_inverse=True)
        sums = np.zeros((len(names), self.statistics.shape[1]))
        np.add.at(sums, places, self.statistics)
        return Measure(sums, self.from_sums)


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
    _check_paired(system, baseline)
    failures = int(np.count_nonzero(system.resampled <= baseline.resampled + 1e-9))
    return (failures + 1) / (RESAMPLES + 1)


def approximate_randomisation(system: Measure, baseline: Measure) -> float:
    """Noreen (1989): how often the system leads by as much once outputs are swapped at random."""
    _check_paired(system, baseline)
    ours, theirs = system.statistics.sum(axis=0), baseline.statistics.sum(axis=0)
    gaps, random = system.statistics - baseline.statistics, np.random.default_rng(0)
    swaps = (random.integers(2, size=len(gaps)) @ gaps for _ in range(RESAMPLES))
    leads = np.array([system.from_sums(ours - moved) - system.from_sums(theirs + moved) for moved in swaps])
    return (int(np.count_nonzero(leads >= system.value - baseline.value - 1e-9)) + 1) / (RESAMPLES + 1)


def _check_paired(system: Measure, baseline: Measure) -> None:
    if len(system.statistics) != len(baseline.statistics):
        raise ValueError("a paired test needs both systems' scores on the same examples")


def _ratio(sums: Numbers) -> float:
    return float(sums[0] / sums[1])


def _wilson(measure: Measure) -> tuple[float, float]:
    """For a share of none or all, the bootstrap would claim certainty however few the examples."""
    n, rate = len(measure.statistics), measure.value / 100
    centre = rate + _Z**2 / (2 * n)
    margin = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2))
    scale = 100 / (1 + _Z**2 / n)
    return round(abs(centre - margin) * scale, 9), round((centre + margin) * scale, 9)
