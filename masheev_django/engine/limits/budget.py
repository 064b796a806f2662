"""The daily token budget. Days are UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from django.utils.translation import gettext_lazy as _

from ...conf import limits
from ...errors import TooMany
from ...models import Counter, Inbox, Session
from ...providers import Usage
from ...tools import API_KEY, IN_PROCESS
from ..base import compiled_sql
from . import counters
from .rates import network
from .usage import record_tokens, today

_VISITOR_SHARE = 20
_ANONYMOUS_SHARE = 2
_BUDGET_SECONDS = 2 * 86400
_OUTPUT_GUESS = 4096  # when OUTPUT_TOKENS is lifted
_LEAST_USEFUL_OUTPUT = 256


def daily_tokens(inbox: Inbox) -> int | None:
    return limits().tokens_per_day if inbox.tokens_per_day is None else inbox.tokens_per_day


def tokens_left(inbox: Inbox) -> int | None:
    key = _whole_key(inbox)
    whole = daily_tokens(inbox)
    return None if whole is None else max(0, whole - counters.read([key]).get(key, 0))


def _whole_key(inbox: Inbox) -> str:
    return f"tokens:{inbox.pk}:{today()}"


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
        """Replaces the reserved tokens by those that were used."""
        unused = self.tokens - used.input_tokens - used.output_tokens
        counters.add(dict.fromkeys(self.keys, -unused), _BUDGET_SECONDS)
        record_tokens(self.inbox_id, alias, used)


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
        if allowed - used < max(_LEAST_USEFUL_OUTPUT, min(_OUTPUT_GUESS, allowed // 4)):
            raise _spent()


def _spent() -> TooMany:
    midnight = datetime.combine(today() + timedelta(days=1), time(), UTC)
    return TooMany(
        "budget_spent",
        _("The assistant has reached its limit for today. Please try again later."),
        retry_after=int((midnight - datetime.now(UTC)).total_seconds()) + 1,
    )
