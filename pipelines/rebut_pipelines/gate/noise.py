"""What chance alone does to a count, a share and the days that a sample falls on."""

import math

from rebut_models.cmv.signatures import log_likelihood_ratio


def count_reach(usual: float, months: int, burst: float, sigmas: float) -> float:
    """The count that is `sigmas` above `usual`, or below if negative. Records come `burst` at a time.

    After Anscombe's transform a Poisson count has a standard error of 1/2, whatever its mean. `usual` is
    noisy too, as a median of so many months is.
    """
    root = math.sqrt(usual / burst + 3 / 8) + sigmas / 2 * math.sqrt(1 + math.pi / 2 / months)
    return burst * max(0, max(0, root) ** 2 - 3 / 8)


def share_sigmas(hits: int, total: int, earlier_hits: int, earlier_total: int) -> float:
    """How many standard errors two shares are apart. The G-test holds up near 0 and 1, as Wald's does not."""
    return math.sqrt(max(0, log_likelihood_ratio(hits, total, earlier_hits, earlier_total)))


def empty_days(days: int, draws: float, sigmas: float) -> int:
    """The most days that so many independent records leave empty."""
    empty = math.pow(1 - 1 / days, draws)
    return min(days, int(days * empty + sigmas * math.sqrt(days * empty * (1 - empty))))
