"""An inbox's Results page: how its conversations went."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.utils.timesince import timesince
from django.utils.translation import gettext, ngettext

from ... import engine
from ...models import Feedback, Inbox, Message, Outcome
from ..shared.base import OperatorAdmin, may_read_conversations, require
from ..shared.pagination import page_number
from .charts import Chart, chart
from .costs import cost_of, has_prices, small_amount

_PERIODS = (7, 30, 90)
_DAYS_BACK = 365
_RATED_PER_PAGE = 20
_ANSWER_CHARS = 300


@dataclass
class Figures:
    """A day's or a period's results, as they are shown. A figure that there is no ground for is `None`."""

    results: engine.Results

    @property
    def with_person(self) -> int:
        return self.results.conversations - self.results.without_person

    @property
    def percent_without_person(self) -> int | None:
        return _percent(self.results.without_person, self.results.conversations)

    @property
    def ratings(self) -> int:
        return self.results.thumbs_up + self.results.thumbs_down

    @property
    def percent_up(self) -> int | None:
        return _percent(self.results.thumbs_up, self.ratings)

    @property
    def wait_minutes(self) -> float | None:
        return None if (wait := self.results.median_wait) is None else wait.total_seconds() / 60

    @property
    def wait(self) -> str | None:
        return None if (wait := self.results.median_wait) is None else _in_words(wait)

    @cached_property
    def _costs(self) -> dict[str, Decimal | None]:
        return {alias: cost_of(alias, used) for alias, used in self.results.tokens.items()}

    @property
    def unpriced(self) -> list[str]:
        return sorted(alias for alias, cost in self._costs.items() if cost is None)

    @property
    def cost_each(self) -> float | None:
        known = [cost for cost in self._costs.values() if cost is not None]
        if not self.results.conversations or (self._costs and not known):
            return None
        return float(sum(known) / self.results.conversations)


def page(admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str) -> HttpResponse:
    require(admin.has_view_permission(request))
    inbox = admin.find(request, object_id)
    zone = engine.results_zone(inbox)
    today = datetime.now(zone).date()
    days = next((each for each in _PERIODS if request.GET.get("days") == str(each)), 30)
    earliest = today - timedelta(_DAYS_BACK - days)
    last = max(earliest, min(_asked_date(request) or today, today))
    period = engine.results_of(inbox, [last - timedelta(ago) for ago in reversed(range(days))])
    by_day = {day: Figures(results) for day, results in period.by_day.items()}
    total = Figures(period.total)
    return admin.render(
        request,
        "inbox/results",
        gettext("Results"),
        inbox,
        inbox=inbox,
        zone=str(zone),
        tzinfo=zone,
        period=days,
        periods=_PERIODS,
        first=min(by_day),
        last=last,
        earlier=last - timedelta(days) if last > earliest else None,
        later=last + timedelta(days) if last < today else None,
        is_complete=period.is_complete,
        total=total,
        days=list(by_day.items())[::-1],
        has_prices=has_prices(),
        charts=_charts(by_day, total),
        rated=_rated(request, inbox, period) if may_read_conversations(request) else None,
    )


def _asked_date(request: HttpRequest) -> date | None:
    try:
        return date.fromisoformat(request.GET.get("until", ""))
    except ValueError:
        return None


def _charts(by_day: dict[date, Figures], total: Figures) -> list[Chart]:
    def daily(measure: Callable[[Figures], Any]) -> dict[date, Any]:
        return {day: measure(figures) for day, figures in by_day.items()}

    charts = [
        chart(
            gettext("Conversations by day"),
            daily(lambda day: day.results.conversations),
            parts=daily(lambda day: day.with_person),
            legend=(gettext("Without a person"), gettext("With a person")),
        )
    ]
    if total.ratings:
        ratings, down = daily(lambda day: day.ratings), daily(lambda day: day.results.thumbs_down)
        legend = (gettext("Thumbs up"), gettext("Thumbs down"))
        charts.append(chart(gettext("Ratings by day"), ratings, parts=down, legend=legend))
    if total.wait:
        charts.append(chart(gettext("Minutes to a first human reply"), daily(lambda day: day.wait_minutes)))
    if total.cost_each:
        costs = daily(lambda day: day.cost_each)
        charts.append(chart(gettext("Cost per conversation"), costs, show=small_amount, least=0.0001))
    return charts


def _rated(request: HttpRequest, inbox: Inbox, period: engine.Period) -> dict[str, Any]:
    """Returns the rated answers of one page of conversations, the latest first."""
    only_comments = "comments" in request.GET
    number = page_number(request.GET.get("p", ""))
    outcomes = Outcome.objects.filter(
        inbox=inbox, started_at__gte=period.start, started_at__lt=period.end, feedback__gt=Feedback.NONE
    )
    answers = Message.objects.exclude(rating="")
    if only_comments:
        outcomes, answers = outcomes.filter(feedback=Feedback.COMMENT), answers.exclude(rating_comment="")
    latest = outcomes.order_by("-started_at").values_list("conversation_id", flat=True)
    ids = list(latest[(number - 1) * _RATED_PER_PAGE : number * _RATED_PER_PAGE + 1])
    shown = answers.filter(conversation__in=ids[:_RATED_PER_PAGE]).order_by("-created_at")
    start = Left("content", _ANSWER_CHARS)
    return {
        "answers": shown.values("conversation", "created_at", "rating", "rating_comment", text=start),
        "only_comments": only_comments,
        "newer": number - 1,
        "older": number + 1 if len(ids) > _RATED_PER_PAGE else 0,
    }


def _percent(part: int, whole: int) -> int | None:
    """Says 0 or 100 only of none or all."""
    if not whole:
        return None
    return min(max(round(100 * part / whole), int(part > 0)), 100 - (part < whole))


def _in_words(wait: timedelta) -> str:
    if (seconds := int(wait.total_seconds())) < 60:
        return ngettext("%(count)s second", "%(count)s seconds", seconds) % {"count": seconds}
    start = datetime(2001, 1, 1, tzinfo=UTC)
    return timesince(start, start + wait)
