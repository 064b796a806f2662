"""The page of an inbox's usage by day. It reads counters, which deleting conversations leaves intact."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from math import ceil, log10
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext

from ... import engine
from ...conf import Prices, config
from ...models import DailyUsage, Inbox
from ..shared.base import OperatorAdmin, require

_PERIODS = ("7", "30", "90")
_MOST_LABELS = 7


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


class Bar(NamedTuple):
    """One bar of a chart. Lengths are SVG percentages, as text, so that no locale gives them a comma."""

    day: date
    value: int
    x: str
    y: str
    width: str
    height: str
    label_x: str  # empty if it has no label


class Chart(NamedTuple):
    title: str
    top: int
    middle: int
    bars: list[Bar]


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
        has_prices=any(model.prices for model in config().models.values()),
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
    models = config().models
    by_day = {day: UsageTotals() for day in days}
    total, unpriced = UsageTotals(), set()
    for used in DailyUsage.objects.filter(inbox=inbox, day__range=(days[0], days[-1])):
        prices = models[used.model].prices if used.model in models else None
        if prices is None and used.input_tokens + used.output_tokens:
            unpriced.add(used.model)
        for totals in (by_day[used.day], total):
            totals.conversations += used.conversations
            totals.refusals += used.refusals
            totals.input += used.input_tokens
            totals.output += used.output_tokens
            totals.cost += _cost(used, prices) if prices else 0
    return by_day, total, unpriced


def _cost(used: DailyUsage, prices: Prices) -> Decimal:
    priced = [
        (used.input_tokens - used.cached_tokens - used.cache_write_tokens, prices.input),
        (used.cached_tokens, prices.cached_input),
        (used.cache_write_tokens, prices.cache_write),
        (used.output_tokens, prices.output),
    ]
    costs = (tokens * (prices.input if price is None else price) for tokens, price in priced)
    return sum(costs, Decimal(0)) / 1_000_000


def _chart(title: str, by_day: dict[date, UsageTotals], measure: Callable[[UsageTotals], int]) -> Chart:
    values = {day: measure(totals) for day, totals in by_day.items()}
    middle = _round_up(max(values.values()) / 2)
    slot, every = 1 / len(values), ceil(len(values) / _MOST_LABELS)
    bars = []
    for index, (day, value) in enumerate(values.items()):
        height = value / (middle * 2)
        box = (slot * (index + 0.12), 1 - height, slot * 0.76, height)
        x, y, width, tall = (f"{length:.2%}" for length in box)
        is_labelled = (len(values) - 1 - index) % every == 0
        bars.append(Bar(day, value, x, y, width, tall, f"{slot * (index + 0.5):.2%}" if is_labelled else ""))
    return Chart(title, middle * 2, middle, bars)


def _round_up(value: float) -> int:
    """Rounds up to one significant figure, and to at least 1."""
    step: int = 10 ** int(log10(max(value, 1)))
    return max(ceil(value / step), 1) * step
