"""The checks of one month, most of them against the months before it."""

import calendar
import math
from dataclasses import dataclass
from statistics import median

from rebut_pipelines.gate import noise
from rebut_pipelines.gate.figures import Figures, Lines, Share
from rebut_schemas.gate import Check, GateSettings

_TRICKLE = 0.05  # of the median day: a day with less is as good as missing
_NO_HISTORY = "there is no earlier month to compare with"


def check_month(month: str, now: Figures, earlier: list[Figures], settings: GateSettings) -> list[Check]:
    judge, checks = _Judge(month, settings), []
    for kind in ("comments", "posts"):
        lines, before = now.lines.get(kind), [f.lines[kind].count for f in earlier if kind in f.lines]
        if lines:
            checks.append(judge.volume(kind, f"lines of {kind}", lines.count, before, lines.burst))
            checks.append(judge.days(kind, lines))
        elif before and kind == "comments":
            checks.append(judge.volume(kind, f"lines of {kind}", 0, before, Lines.burst))
        else:  # posts are optional; where replies miss them, the shares joined say so
            checks.append(Check.skip(month, kind, None, f"the store has no dump of the {kind} of {month}"))
    drop, change = settings.max_joined_drop, settings.max_contrastive_change
    shares = [
        ("joined", "FTFY replies have their parent", drop, 1),
        ("cmv_joined", "ChangeMyView root replies have their post", drop, 1),
        ("contrastive", "aligned pairs are contrastive", change, change),
        ("malformed", "parsed lines are malformed", 1, settings.max_malformed_rise),
    ]
    return [
        *checks,
        judge.volume("ftfy_replies", "FTFY replies", now.replies, [f.replies for f in earlier], 1),
        judge.volume(
            "cmv_rows", "ChangeMyView rows", now.cmv_rows, [f.cmv_rows for f in earlier], Lines.burst
        ),
        *(
            judge.share(name, what, getattr(now, name), [getattr(f, name) for f in earlier], fall, rise)
            for name, what, fall, rise in shares
        ),
    ]


@dataclass(frozen=True)
class _Judge:
    month: str
    settings: GateSettings

    def volume(self, name: str, what: str, count: int, earlier: list[int], burst: float) -> Check:
        if not any(earlier):
            why = f"no earlier month has {what}" if earlier else _NO_HISTORY
            return Check.skip(self.month, name, count, why)
        usual, most = median(earlier), max(earlier)
        months, sigmas = len(earlier), self.settings.sigmas
        low = math.ceil(
            min(self.settings.min_volume * usual, noise.count_reach(usual, months, burst, -sigmas))
        )
        high = int(max(self.settings.max_volume * most, noise.count_reach(most, months, burst, sigmas)))
        expected = f"{low:,} to {high:,}"
        reason = (
            f"{self.month} has {count:,} {what}, where earlier months have a median of {usual:,.0f} "
            f"and {expected} are expected."
        )
        return self._check(name, low <= count <= high, count, expected, reason)

    def share(
        self, name: str, what: str, now: Share, earlier: list[Share], fall: float, rise: float
    ) -> Check:
        (hits, total), before = now, (sum(s[0] for s in earlier), sum(s[1] for s in earlier))
        if not total:
            return Check.skip(self.month, name, None, f"{self.month} has nothing to measure it on")
        share = hits / total
        if not before[1]:
            why = "no earlier month has anything to measure it on" if earlier else _NO_HISTORY
            return Check.skip(self.month, name, share, why)
        usual = before[0] / before[1]
        low, high = max(0, usual - fall), min(1, usual + rise)
        within, expected = low <= share <= high, f"{low:.1%} to {high:.1%}"
        by_chance = not within and noise.share_sigmas(*now, *before) <= self.settings.sigmas
        verdict = "which is too few to tell from chance" if by_chance else f"where {expected} is expected"
        reason = (
            f"In {self.month}, {hits:,} of {total:,} {what} ({share:.1%}, against {usual:.1%} in earlier "
            f"months), {verdict}."
        )
        return self._check(name, within or by_chance, share, expected + ", or chance" * by_chance, reason)

    def days(self, kind: str, lines: Lines) -> Check:
        length = calendar.monthrange(int(self.month[:4]), int(self.month[5:]))[1]
        days = [f"{self.month}-{day:02}" for day in range(1, length + 1)]
        days = [day for day in days if day >= lines.first_day] or days
        least = _TRICKLE * median(lines.days.values() or [0])
        missing = [int(day[8:]) for day in days if day not in lines.days or lines.days[day] < least]
        by_chance = noise.empty_days(len(days), lines.count / lines.burst, self.settings.sigmas)
        needed = max(0, len(days) - max(self.settings.max_missing_days, by_chance))
        covered = len(days) - len(missing)
        gaps = f" (not {_spans(missing)})" if missing else ""
        reason = (
            f"The {kind} of {self.month} cover {covered} of {len(days)} days{gaps}, "
            f"where {lines.count:,} lines should cover at least {needed}."
        )
        return self._check(f"{kind}_days", covered >= needed, covered, f"{needed} to {len(days)}", reason)

    def _check(self, name: str, passed: bool, value: float, expected: str, reason: str) -> Check:
        return Check(
            month=self.month, name=name, passed=passed, value=value, expected=expected, reason=reason
        )


def _spans(days: list[int]) -> str:
    starts = [day for day in days if day - 1 not in days]
    ends = [day for day in days if day + 1 not in days]
    return ", ".join(str(a) if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=True))
