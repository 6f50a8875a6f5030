"""Months, written YYYY-MM, in UTC."""

from datetime import UTC, datetime


def month_of(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m}"


def add_months(month: str, count: int) -> str:
    year, index = divmod(int(month[:4]) * 12 + int(month[5:]) - 1 + count, 12)
    return f"{year:04}-{index + 1:02}"


def month_range(first: str, last: str) -> list[str]:
    """Both ends included."""
    months = []
    while first <= last:
        months.append(first)
        first = add_months(first, 1)
    return months


def day_start(month: str, day: int) -> datetime:
    return datetime(int(month[:4]), int(month[5:]), day, tzinfo=UTC)
