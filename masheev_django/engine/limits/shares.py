"""Whose part of an inbox's daily budget a session draws on, and how much room each part has."""

import math
from functools import cache
from typing import NamedTuple
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from ...conf import limits
from ...errors import TooMany
from ...models import Counter, Inbox, Reservation, Session
from ..base.db import connection
from . import usage
from .payers import holders

_DAY = 86400
_LAST_STRETCH = 3600  # shares stop growing here, or anyone could take all that is left

# For each kind of share, what it may have spent at the day's start, as a multiple of what the inbox has left.
_MULTIPLES = {"visitor": 1 / 5, "address": 1 / 2, "network": 1, "guests": 3}
_NETWORK_SPENT = _("Visitors on your network have used their share of the assistant for now.")
_MESSAGES = {
    "visitor": _("You have used your share of the assistant for now."),
    "address": _NETWORK_SPENT,
    "network": _NETWORK_SPENT,
    "guests": _("Visitors who are not signed in have used their share of the assistant for now."),
    "inbox": _("The assistant has reached its limit for today. Please try again later."),
    "request": _("Too little of the assistant's daily limit is left to answer this."),
}
KINDS = ("inbox", *_MULTIPLES)


class BudgetSpent(TooMany):
    """A refusal, with the kind of share that caused it, or "request" if only this one does not fit."""

    def __init__(self, kind: str, retry_after: float | None = None) -> None:
        seconds = _seconds_to_midnight() if retry_after is None else retry_after
        super().__init__("budget_spent", _MESSAGES[kind], retry_after=math.floor(seconds) + 1)
        self.kind = kind


class Share(NamedTuple):
    """How one share stands. `left` is the inbox's, and ignores reservations."""

    kind: str
    key: str
    spent: int
    reserved: int
    left: int

    @property
    def room(self) -> float:
        """Returns what it may still spend now: until spent * rest of the day = multiple * left."""
        multiple, rest = _MULTIPLES[self.kind], max(_seconds_to_midnight(), _LAST_STRETCH) / _DAY
        room = (multiple * self.left - self.spent * rest) / (multiple + rest)
        return min(room, first_share(self.left, self.kind))

    @property
    def seconds_until_room(self) -> float:
        """Returns how long an exhausted share must wait, if nothing more is spent meanwhile."""
        before_midnight = _MULTIPLES[self.kind] * self.left / max(self.spent, 1) * _DAY
        return max(0, _seconds_to_midnight() - (before_midnight if before_midnight > _LAST_STRETCH else 0))


class Standing(NamedTuple):
    left: int
    reserved: int
    shares: list[Share]


def daily_tokens(inbox: Inbox) -> int | None:
    return limits().tokens_per_day if inbox.tokens_per_day is None else inbox.tokens_per_day


def first_share(tokens: int, kind: str = "visitor") -> float:
    """Returns how much of an untouched budget one share may spend at the day's start."""
    return tokens * _MULTIPLES[kind] / (1 + _MULTIPLES[kind])


def inbox_key(inbox_id: int) -> str:
    return f"tokens:{inbox_id}:{usage.today()}"


def counter_keys(session: Session) -> dict[str, str]:
    """Returns today's counter for the inbox, and for each kind of share that this session draws on."""
    sharing = holders(session.visitor, session.visit, is_guest=session.user_id is None)
    if "address" in sharing:
        sharing["guests"] = "anonymous"
    whole = inbox_key(session.inbox_id)
    return {"inbox": whole} | {kind: f"{whole}:{holder}" for kind, holder in sharing.items()}


def read_standing(budget: int, keys: dict[str, str], *, without: UUID | None = None) -> Standing:
    """Reads what is spent and what is reserved in one statement, so that no call falls between the two."""
    database = connection()
    own = Reservation._meta.pk.get_db_prep_value(without or UUID(int=0), database)
    with database.cursor() as cursor:
        cursor.execute(_standing_sql(tuple(keys)), [*keys.values(), *keys.values(), keys["inbox"], own])
        numbers = [int(number or 0) for number in cursor.fetchone()]
    spent, reserved = numbers[: len(keys)], numbers[len(keys) :]
    left = max(0, budget - spent[0])
    shares = [Share(*row, left) for row in zip(keys, keys.values(), spent, reserved, strict=True)]
    return Standing(left, reserved[0], shares[1:])


@cache
def _standing_sql(kinds: tuple[str, ...]) -> str:
    spent = [f'(SELECT "value" FROM {Counter._meta.db_table} WHERE "key" = %s)'] * len(kinds)
    reserved = [f"SUM(CASE WHEN {kind}_key = %s THEN tokens END)" for kind in kinds]
    columns = ", ".join([*spent, *reserved])
    return f"SELECT {columns} FROM {Reservation._meta.db_table} WHERE inbox_key = %s AND id <> %s"


def _seconds_to_midnight() -> float:
    return _DAY - usage.now().timestamp() % _DAY
