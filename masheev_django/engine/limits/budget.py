"""The daily token budget, and the record of what was used. Days are UTC."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from django.utils.translation import gettext_lazy as _

from ...conf import limits
from ...errors import TooMany
from ...models import Counter, Inbox, Session
from ...providers import Usage
from ...tools import API_KEY, IN_PROCESS
from ..base import compiled_sql
from . import counters
from .rates import network

_VISITOR_SHARE = 20
_ANONYMOUS_SHARE = 2
_BUDGET_SECONDS = 2 * 86400
_USAGE_SECONDS = 400 * 86400
_USAGE_KINDS = ("input", "output", "cached")
_OUTPUT_GUESS = 4096  # when OUTPUT_TOKENS is lifted
_LEAST_USEFUL_OUTPUT = 256


class DayUsage(NamedTuple):
    day: date
    model: str  # the alias
    usage: Usage


def today() -> date:
    return datetime.now(UTC).date()


def daily_tokens(inbox: Inbox) -> int | None:
    return limits().tokens_per_day if inbox.tokens_per_day is None else inbox.tokens_per_day


def tokens_left(inbox: Inbox) -> int | None:
    key = _whole_key(inbox)
    whole = daily_tokens(inbox)
    return None if whole is None else max(0, whole - counters.read([key]).get(key, 0))


def usage_by_day(inbox: Inbox, days: Iterable[date], aliases: Iterable[str]) -> list[DayUsage]:
    keys = {(day, alias): _usage_keys(inbox.pk, day, alias) for alias in aliases for day in days}
    values = counters.read([key for group in keys.values() for key in group])
    return [DayUsage(*slot, Usage(*(values.get(key, 0) for key in group))) for slot, group in keys.items()]


def count_conversation(inbox_id: int) -> None:
    counters.add({_conversations_key(inbox_id, today()): 1}, _USAGE_SECONDS)


def conversations_by_day(inbox: Inbox, days: Iterable[date]) -> dict[date, int]:
    keys = {day: _conversations_key(inbox.pk, day) for day in days}
    values = counters.read(list(keys.values()))
    return {day: values.get(key, 0) for day, key in keys.items()}


def _conversations_key(inbox_id: int, day: date) -> str:
    return f"usage:{inbox_id}:{day}:conversations"


def _whole_key(inbox: Inbox) -> str:
    return f"tokens:{inbox.pk}:{today()}"


def _usage_keys(inbox_id: int, day: date, alias: str) -> list[str]:
    return [f"usage:{inbox_id}:{day}:{alias}:{kind}" for kind in _USAGE_KINDS]


def _shares(session: Session) -> dict[str, int]:
    """Each budget that this session draws on, with the fraction of the whole that it may reach."""
    whole = _whole_key(session.inbox)
    if session.visit.get("authenticator") in (API_KEY, IN_PROCESS):
        return {whole: 1}
    shares = {whole: 1, f"{whole}:{session.visitor}": _VISITOR_SHARE}
    if session.user_id is None:
        shares[f"{whole}:anonymous"] = _ANONYMOUS_SHARE
        shares[f"{whole}:{network(session.visit.get('address', ''))}"] = _VISITOR_SHARE
    return shares


@dataclass(frozen=True, slots=True)
class Reservation:
    inbox_id: int
    keys: tuple[str, ...]
    tokens: int
    output_tokens: int | None  # the most that the answer may have

    def settle(self, alias: str, used: Usage) -> None:
        amounts = dict.fromkeys(self.keys, used.input_tokens + used.output_tokens - self.tokens)
        counts = (used.input_tokens, used.output_tokens, used.cached_tokens)
        amounts.update(zip(_usage_keys(self.inbox_id, today(), alias), counts, strict=True))
        counters.add(amounts, _USAGE_SECONDS)


def reserve(session: Session, input_tokens: int, output_tokens: int | None) -> Reservation:
    """Takes the most that a model call can use, so that parallel and stopped turns cannot overspend.

    Where less is left than that, the answer is held to what is left.
    """
    shares = _shares(session)
    wanted = output_tokens or _OUTPUT_GUESS
    tokens = input_tokens + wanted
    totals = counters.add(dict.fromkeys(shares, tokens), _BUDGET_SECONDS)
    whole = daily_tokens(session.inbox)
    excess = 0 if whole is None else max(totals[key].value - whole // share for key, share in shares.items())
    if excess <= 0:
        return Reservation(session.inbox_id, tuple(shares), tokens, output_tokens)
    if wanted - excess >= _LEAST_USEFUL_OUTPUT:
        counters.add(dict.fromkeys(shares, -excess), _BUDGET_SECONDS)
        return Reservation(session.inbox_id, tuple(shares), tokens - excess, wanted - excess)
    counters.add(dict.fromkeys(shares, -tokens), _BUDGET_SECONDS)
    raise _spent()


def check_budget_left(session: Session) -> None:
    """Refuses a new message when too little is left to begin an answer and finish it."""
    if (whole := daily_tokens(session.inbox)) is None:
        return
    for key, share in _shares(session).items():
        allowed = whole // share
        used = sum(value for [value] in compiled_sql.values(Counter, ("value",), key=key))
        if allowed - used < max(
            _LEAST_USEFUL_OUTPUT, min(limits().output_tokens or _OUTPUT_GUESS, allowed // 4)
        ):
            raise _spent()


def _spent() -> TooMany:
    midnight = datetime.combine(today() + timedelta(days=1), time(), UTC)
    return TooMany(
        "budget_spent",
        _("The assistant has reached its limit for today. Please try again later."),
        retry_after=int((midnight - datetime.now(UTC)).total_seconds()) + 1,
    )
