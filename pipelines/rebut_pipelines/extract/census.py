"""What a dump is a dump of, told by its records and never by its name."""

from collections import Counter
from datetime import date, timedelta

import numpy as np

from rebut_pipelines.dumps.records import text_of
from rebut_pipelines.dumps.skim import Block
from rebut_schemas.manifests import LineCounts
from rebut_schemas.months import month_range

_EPOCH, _DAY = date(1970, 1, 1), timedelta(days=1)
_STRAY_SHARE = 0.01


class Census:
    def __init__(self) -> None:
        self.malformed = 0
        self._records = self._posts = self._bytes = 0
        self._days: Counter[int] = Counter()
        self._subreddits: set[str] = set()

    def add(self, block: Block) -> None:
        self._records += len(block.rows)
        self._posts += block.posts
        self._bytes += block.size
        days = (np.array([row.created_utc for row in block.rows]) // 86400).astype(np.int64)
        found, counts = np.unique(days, return_counts=True)
        self._days.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
        if len(self._subreddits) < 2:
            spellings = {bytes(row.subreddit): row.subreddit for row in block.rows}
            self._subreddits.update(name.lower() for raw in spellings.values() if (name := text_of(raw)))

    @property
    def counts(self) -> LineCounts:
        comments = self._records - self._posts
        return LineCounts(comments=comments, posts=self._posts, malformed=self.malformed, bytes=self._bytes)

    @property
    def days(self) -> dict[str, int]:
        return {str(_EPOCH + day * _DAY): count for day, count in sorted(self._days.items())}

    @property
    def subreddit(self) -> str | None:
        return min(self._subreddits) if len(self._subreddits) == 1 else None

    @property
    def months(self) -> list[str]:
        """A few records just over midnight at a month's edge do not make it a dump of the next month too."""
        days = self.days
        by_month = Counter[str]()
        for day, count in days.items():
            by_month[day[:7]] += count
        main = {month for month, count in by_month.items() if count >= _STRAY_SHARE * self._records}

        def is_stray(day: str) -> bool:
            around = {f"{date.fromisoformat(day) + step:%Y-%m}" for step in (-_DAY, _DAY)}
            return day[:7] not in main and bool(around & main)

        months = sorted({day[:7] for day in days if not is_stray(day)})
        # A quiet subreddit's file covers the months in which nothing was written, too.
        return month_range(months[0], months[-1]) if months and self.subreddit else months
