"""How far raters agree."""

from collections import Counter
from collections.abc import Iterable, Sequence

from nltk.metrics.agreement import AnnotationTask
from nltk.metrics.distance import interval_distance


def krippendorff_alpha(units: Iterable[Sequence[int]]) -> float | None:
    """For ordinal ratings; each unit is the ratings that one thing got. None where it is undefined."""
    paired = [unit for unit in units if len(unit) > 1]
    counts = Counter(rating for unit in paired for rating in unit)
    if len(counts) < 2:
        return None
    # The ordinal distance of two ratings is the interval distance of their mid-ranks.
    rank = {
        rating: sum(times for other, times in counts.items() if other < rating) + counts[rating] / 2
        for rating in counts
    }
    data = [(rater, at, rank[rating]) for at, unit in enumerate(paired) for rater, rating in enumerate(unit)]
    return float(AnnotationTask(data, interval_distance).alpha())
