"""What chance alone does to a count, a share and the days that a sample falls on."""

import math


def count_margin(earlier_months: int, burst: float, sigmas: float) -> float:
    """In square roots, where a Poisson count's standard error is 1/2 whatever its mean.

    Records come `burst` at a time, and the months that they are compared with are noisy too.
    """
    return sigmas / 2 * math.sqrt(burst * (1 + 1 / earlier_months))


def share_sigmas(hits: int, total: int, earlier_hits: int, earlier_total: int) -> float:
    """How many standard errors two shares are apart. The G-test holds up near 0 and 1, as Wald's does not."""
    apart = _log_likelihood(hits, total) + _log_likelihood(earlier_hits, earlier_total)
    return math.sqrt(max(0, 2 * (apart - _log_likelihood(hits + earlier_hits, total + earlier_total))))


def _log_likelihood(hits: int, total: int) -> float:
    return sum(count * math.log(count / total) for count in (hits, total - hits) if count)


def empty_days(days: int, draws: float, sigmas: float) -> int:
    """The most days that so many independent records leave empty."""
    empty = math.pow(1 - 1 / days, draws)
    return min(days, int(days * empty + sigmas * math.sqrt(days * empty * (1 - empty))))
