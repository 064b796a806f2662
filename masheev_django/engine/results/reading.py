"""An inbox's results, by day and for a period."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property

from django.db import OperationalError

from ...models import Inbox
from ...providers import Usage
from .totals import Day, catch_up, totals_of, zone_of

_CATCH_UP_SECONDS = 2


class Results:
    """Reads a sum of the counts that `counting` makes."""

    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self.conversations = counts["conversations"]
        self.without_person = counts["without_person"]
        self.thumbs_up = counts["up"]
        self.thumbs_down = counts["down"]
        self.asked = counts["asked"]

    @cached_property
    def _waits(self) -> list[tuple[int, int]]:
        named = self._counts.items()
        return sorted((int(name[5:]), count) for name, count in named if name.startswith("wait:"))

    @property
    def answered(self) -> int:
        return sum(count for _, count in self._waits)

    @property
    def median_wait(self) -> timedelta | None:
        """The time within which half of the first replies came."""
        left = self.answered / 2
        for seconds, count in self._waits:
            if (left := left - count) <= 0:
                return timedelta(seconds=seconds)
        return None

    @property
    def tokens(self) -> dict[str, Usage]:
        """What was used of each alias."""
        used: defaultdict[str, dict[str, int]] = defaultdict(lambda: {"input_tokens": 0, "output_tokens": 0})
        for name, count in self._counts.items():
            kind, _, alias = name.partition(":")
            if kind.endswith("_tokens"):
                used[alias][kind] = count
        return {alias: Usage(**counts) for alias, counts in used.items()}


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime
    by_day: dict[date, Results]
    total: Results
    is_complete: bool  # false while some conversations have yet to be counted


def results_of(inbox: Inbox, dates: list[date]) -> Period:
    """Returns the results of the conversations that began on these days, in the inbox's time zone."""
    is_complete = _catch_up_briefly()
    days = [Day.of(inbox.pk, day, zone_of(inbox)) for day in dates]
    counts = totals_of(days)
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    by_day = dict(zip(dates, map(Results, counts), strict=True))
    return Period(days[0].start, days[-1].end, by_day, Results(total), is_complete)


def _catch_up_briefly() -> bool:
    until = time.monotonic() + _CATCH_UP_SECONDS
    try:
        while catch_up():
            if time.monotonic() > until:
                return False
    except OperationalError:  # the lock did not come
        return False
    return True
