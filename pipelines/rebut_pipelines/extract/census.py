"""What a dump is a dump of, told by a sample of its records and never by its name."""

from collections import Counter
from datetime import date, timedelta

from rebut_pipelines.dumps.lines import Block
from rebut_pipelines.dumps.parsing import Fields
from rebut_pipelines.dumps.records import text_of
from rebut_schemas.manifests import Kind, LineCounts
from rebut_schemas.months import month_range

_PARSED_WHOLE = 16 << 20
_SAMPLE_EVERY = 128 << 10  # bytes
_EPOCH, _DAY = date(1970, 1, 1), timedelta(days=1)
_STRAY_SHARE = 0.01


def sample(block: Block) -> set[int]:
    """Every line at the start, which is all of a small or filtered file, and then a steady share."""
    if block.offset < _PARSED_WHOLE:
        return set(block.starts())
    return block.starts_around(range(0, block.size, _SAMPLE_EVERY))


def lines_per_sample(counts: LineCounts) -> float:
    """How many lines one sampled line stands for, at most."""
    return _SAMPLE_EVERY * counts.lines / counts.bytes if counts.bytes > _PARSED_WHOLE else 1


class Census:
    def __init__(self) -> None:
        self.malformed = 0
        self._lines = self._parsed = self._bytes = 0
        self._days: Counter[int] = Counter()
        self._kinds: set[Kind] = set()
        self._subreddits: set[str] = set()

    def add(self, block: Block, sampled: list[Fields], others: list[Fields]) -> None:
        """`others` were parsed for their content, so they say what is there but not how much of it."""
        self._lines += block.lines
        self._bytes += block.size
        self._parsed += len(sampled) + len(others)
        for day, count in Counter([int(row.created_utc) // 86400 for row in sampled]).items():
            self._days[day] += count if block.offset < _PARSED_WHOLE else count * block.lines // len(sampled)
        for row in others:
            self._days[int(row.created_utc) // 86400] += 0
        rows = sampled + others
        self._kinds.update(["t1" if row.body else "t3" for row in rows])
        if len(self._subreddits) < 2:
            spellings = {bytes(row.subreddit): row.subreddit for row in rows}
            self._subreddits.update(name.lower() for raw in spellings.values() if (name := text_of(raw)))

    @property
    def counts(self) -> LineCounts:
        parsed = self._parsed + self.malformed
        return LineCounts(lines=self._lines, parsed=parsed, malformed=self.malformed, bytes=self._bytes)

    @property
    def kinds(self) -> list[Kind]:
        return sorted(self._kinds)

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
        main = {month for month, count in by_month.items() if count >= _STRAY_SHARE * by_month.total()}

        def is_stray(day: str) -> bool:
            around = {f"{date.fromisoformat(day) + step:%Y-%m}" for step in (-_DAY, _DAY)}
            return day[:7] not in main and bool(around & main)

        months = sorted({day[:7] for day in days if not is_stray(day)})
        # A quiet subreddit's file covers the months in which nothing was written, too.
        return month_range(months[0], months[-1]) if months and self.subreddit else months
