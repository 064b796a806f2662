"""The daily token budget: what a call costs, and whether it may start. Days are UTC."""

import logging
import math
from typing import NamedTuple

from ... import signals
from ...conf import Prices
from ...models import Inbox, Session
from ...providers import Usage
from ..base.site_code.receivers import send_signal
from . import counters, usage
from .shares import BudgetSpent, Standing, counter_keys, daily_tokens, inbox_key, read_standing

logger = logging.getLogger("masheev.engine")

COUNTER_SECONDS = 2 * 86400
_CACHED_WEIGHT, _CACHE_WRITE_WEIGHT = 0.1, 1.25  # what the large services charge, against plain input
_LEAST_OUTPUT = 256
_USUAL_OUTPUT = 4096  # a call waits for this much, rather than make do with less
_PARTS_OF_FREE = 10  # beyond that, an answer gets only one part of what is free
_WARN_AT = 0.8


class Busy(NamedTuple):
    """Only other calls' reservations are in the way, in the share with this key."""

    key: str


def billed_tokens(used: Usage, prices: Prices | None) -> int:
    """Returns what a call counts for, with cached input weighed by its price."""
    cached, written = _CACHED_WEIGHT, _CACHE_WRITE_WEIGHT
    if prices and prices.input > 0:
        cached = cached if prices.cached_input is None else float(prices.cached_input / prices.input)
        written = written if prices.cache_write is None else float(prices.cache_write / prices.input)
    plain = max(0, used.input_tokens - used.cached_tokens - used.cache_write_tokens)
    weighed = round(used.cached_tokens * cached + used.cache_write_tokens * written)
    return plain + weighed + used.output_tokens


def most_input_cost(tokens: int, prices: Prices | None) -> int:
    """Returns what input costs if none of it is in the cache."""
    return max(tokens, billed_tokens(Usage(tokens, 0, cache_write_tokens=tokens), prices))


def most_input_tokens(inbox: Inbox) -> int | None:
    """Returns the longest request that a day can pay for, with room to spare for its answer."""
    budget = daily_tokens(inbox)
    return budget // 2 if budget else None


def least_budget(fixed_tokens: int) -> int:
    """Returns the smallest budget that answers a message, given the size of the instructions and tools."""
    return math.ceil(2 * fixed_tokens / 1000 + 2) * 1000


def tokens_left(inbox: Inbox) -> int | None:
    """Returns the budget less what is spent. Calls in flight count once they end."""
    budget, key = daily_tokens(inbox), inbox_key(inbox.pk)
    return None if budget is None else max(0, budget - counters.read([key]).get(key, 0))


def estimated_tokens(inbox: Inbox) -> int:
    """Returns how much of today's spending is presumed, for calls that were cut off."""
    return sum(counters.read([estimates_key(inbox_key(inbox.pk))]).values())


def estimates_key(whole: str) -> str:
    return f"{whole}:estimated"


def check_budget_left(session: Session) -> None:
    """Refuses a new message if the day, or one of this session's shares, is spent."""
    if (budget := daily_tokens(session.inbox)) is not None:
        _refuse_if_spent(read_standing(budget, counter_keys(session)), 0)


def allowed_output(standing: Standing, key: str, input_cost: int, wanted: int, overdraft: int) -> int | Busy:
    """Returns how long an answer may be, or where to wait. Raises `BudgetSpent` if waiting cannot help.

    A share needs only to have some room, so that no budget is too small for its visitors. The inbox must
    have all that the call can cost.
    """
    _refuse_if_spent(standing, overdraft)
    if (affordable := standing.left - input_cost) < min(wanted, _LEAST_OUTPUT):
        raise BudgetSpent("request")
    free = unreserved = affordable - standing.reserved
    for share in standing.shares:
        if (room := math.ceil(share.room) + overdraft - share.reserved) <= 0:
            return Busy(share.key)
        if share.kind != "visitor":  # who competes with nobody else in it
            free = min(free, room)
    output = min(wanted, affordable, max(_USUAL_OUTPUT, free // _PARTS_OF_FREE))
    return output if output <= unreserved else Busy(key)


def _refuse_if_spent(standing: Standing, overdraft: int) -> None:
    if standing.left < _LEAST_OUTPUT:
        raise BudgetSpent("inbox")
    if spent := [share for share in standing.shares if share.room + overdraft <= 0]:
        last = max(spent, key=lambda share: share.seconds_until_room)
        raise BudgetSpent(last.kind, last.seconds_until_room)


def report_refusal(inbox: Inbox, refusal: BudgetSpent) -> None:
    """Counts a refusal, and tells the operator of the day's first. Call it outside any transition."""
    usage.record_refusal(inbox.pk)
    if _is_first_today(inbox, f"refused:{refusal.kind}"):
        logger.warning(
            "The daily budget of the inbox %r refused a message (%s). Its Usage page counts further ones.",
            inbox.slug,
            refusal.kind,
        )
        # These two shut out many at once, which is news even after one visitor's refusal.
        if _is_first_today(inbox, "refused") or refusal.kind in ("guests", "inbox"):
            send_signal(inbox_key(inbox.pk), signals.budget_refused, Inbox, inbox=inbox, share=refusal.kind)


def report_spending(inbox: Inbox, spent: int) -> None:
    """Tells the operator, once a day, that most of the budget has gone."""
    budget = daily_tokens(inbox)
    if budget and spent >= budget * _WARN_AT and _is_first_today(inbox, "low"):
        logger.warning("The inbox %r has used %s of its %s tokens for today.", inbox.slug, spent, budget)
        send_signal(inbox_key(inbox.pk), signals.budget_low, Inbox, inbox=inbox, spent=spent, budget=budget)


def _is_first_today(inbox: Inbox, news: str) -> bool:
    key = f"{inbox_key(inbox.pk)}:told:{news}"
    return counters.add({key: 1}, COUNTER_SECONDS)[key].value == 1
