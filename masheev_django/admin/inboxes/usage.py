"""The page of an inbox's usage by day. It reads counters, which deleting conversations leaves intact."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext

from ... import engine
from ...models import DailyUsage, Inbox
from ..shared.base import OperatorAdmin, require
from .charts import Chart, chart
from .costs import cost_of, has_prices

_PERIODS = ("7", "30", "90")


@dataclass
class UsageTotals:
    conversations: int = 0
    refusals: int = 0
    input: int = 0
    output: int = 0
    cost: Decimal = Decimal(0)

    @property
    def tokens(self) -> int:
        return self.input + self.output


def page(admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str) -> HttpResponse:
    require(admin.has_view_permission(request))
    inbox = admin.find(request, object_id)
    period = request.GET["days"] if request.GET.get("days") in _PERIODS else "30"
    days = [engine.today() - timedelta(days=ago) for ago in reversed(range(int(period)))]
    by_day, total, unpriced = _sum_usage(inbox, days)
    return admin.render(
        request,
        "inbox/usage",
        gettext("Usage"),
        inbox,
        inbox=inbox,
        period=period,
        periods=_PERIODS,
        days=list(by_day.items())[::-1],
        total=total,
        has_prices=has_prices(),
        unpriced=sorted(unpriced),
        budget=engine.daily_tokens(inbox),
        left=engine.tokens_left(inbox),
        estimated=engine.estimated_tokens(inbox),
        refused_today=by_day[days[-1]].refusals,
        charts=[
            _chart(gettext("Conversations by day"), by_day, lambda totals: totals.conversations),
            _chart(gettext("Tokens by day"), by_day, lambda totals: totals.tokens),
            *(
                [_chart(gettext("Refusals by day"), by_day, lambda totals: totals.refusals)]
                if total.refusals
                else []
            ),
        ],
    )


def _sum_usage(inbox: Inbox, days: list[date]) -> tuple[dict[date, UsageTotals], UsageTotals, set[str]]:
    """Returns each day's totals, the period's, and the models that were used but have no prices."""
    by_day = {day: UsageTotals() for day in days}
    total, unpriced = UsageTotals(), set()
    for used in DailyUsage.objects.filter(inbox=inbox, day__range=(days[0], days[-1])):
        cost = cost_of(used.model, used)
        if cost is None and used.input_tokens + used.output_tokens:
            unpriced.add(used.model)
        for totals in (by_day[used.day], total):
            totals.conversations += used.conversations
            totals.refusals += used.refusals
            totals.input += used.input_tokens
            totals.output += used.output_tokens
            totals.cost += cost or 0
    return by_day, total, unpriced


def _chart(title: str, by_day: dict[date, UsageTotals], measure: Callable[[UsageTotals], int]) -> Chart:
    return chart(title, {day: measure(totals) for day, totals in by_day.items()})
