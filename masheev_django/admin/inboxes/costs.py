"""Prices tokens by the site's current settings."""

from decimal import Decimal

from django.template.defaultfilters import floatformat

from ...conf import config
from ...models import DailyUsage
from ...providers import Usage


def has_prices() -> bool:
    return any(model.prices for model in config().models.values())


def cost_of(alias: str, used: DailyUsage | Usage) -> Decimal | None:
    """Returns `None` if the alias has no prices."""
    if not (prices := model.prices if (model := config().models.get(alias)) else None):
        return None
    priced = [
        (used.input_tokens - used.cached_tokens - used.cache_write_tokens, prices.input),
        (used.cached_tokens, prices.cached_input),
        (used.cache_write_tokens, prices.cache_write),
        (used.output_tokens, prices.output),
    ]
    costs = (tokens * (prices.input if price is None else price) for tokens, price in priced)
    return sum(costs, Decimal(0)) / 1_000_000


def small_amount(cost: Decimal | float) -> str:
    return floatformat(cost, "4g")
