"""Sets tokens aside before a model call, and charges what it cost afterwards.

Every call of an inbox is charged to the same rows, so nothing here may run inside a transaction that holds
row locks, except `Spending.release`.
"""

from dataclasses import dataclass
from uuid import uuid4

from django.db.models import Exists, OuterRef
from django.utils import timezone

from ...conf import Prices
from ...models import Conversation, Inbox, Reservation, Session
from ...providers import Usage
from ..base import compiled_sql
from ..base.db import connection, one_commit_on_sqlite, write_transaction
from . import budget, counters, usage
from .budget import Busy
from .shares import KINDS, counter_keys, daily_tokens, read_standing
from .waiting import wake_waiters

_NOTHING = Usage(0, 0)
_PRESUMED_OUTPUT = 2000  # of a call whose process died
_OUTPUT_GUESS = 16_384  # when OUTPUT_TOKENS is lifted
_CALLS_OF_OVERDRAFT = 5  # for a turn that is under way, so that it can finish what it began


@dataclass(slots=True)
class Spending:
    """One attempt's dealings with the budget: `charge`, `release` and `report`, in that order."""

    inbox: Inbox
    keys: dict[str, str]
    output_tokens: int | None  # the most that the answer may have
    reservation: Reservation | None = None  # none if the inbox has no limit
    alias: str = ""
    used: Usage = _NOTHING
    cost: int = 0
    is_estimate: bool = False
    _inbox_spent: int = 0
    _was_presumed: bool = False

    def charge(self) -> None:
        if self.cost:
            self._inbox_spent = _charge(self.keys, self.cost, is_estimate=self.is_estimate)
        usage.record_tokens(self.inbox.pk, self.alias, self.used)

    def release(self) -> None:
        if self.reservation:
            self._was_presumed = not _delete(self.reservation)

    def report(self) -> None:
        """Does what must wait for the commit."""
        if self.reservation and self._was_presumed:  # it was given up for lost, and charged then
            self._inbox_spent = _charge(self.keys, -self.reservation.presumed_tokens, is_estimate=True)
        wake_waiters()
        budget.report_spending(self.inbox, self._inbox_spent)


@dataclass(frozen=True, slots=True)
class Claim:
    """What one attempt at a model call asks of the budget."""

    session: Session
    conversation: Conversation  # as its lease holder knows it
    input_tokens: int
    output_tokens: int | None
    prices: Prices | None
    continues_turn: bool

    def reserve(self, *, look_first: bool) -> Spending | Busy:
        """Sets aside the most that the call can cost. `look_first` writes nothing if there is no room."""
        inbox, keys = self.session.inbox, counter_keys(self.session)
        if (limit := daily_tokens(inbox)) is None:
            return Spending(inbox, keys, self.output_tokens)
        input_cost = budget.most_input_cost(self.input_tokens, self.prices)
        overdraft = input_cost * _CALLS_OF_OVERDRAFT if self.continues_turn else 0
        own, output = uuid4(), self.output_tokens or _OUTPUT_GUESS

        def allowed() -> int | Busy:
            standing = read_standing(limit, keys, without=own)
            return budget.allowed_output(standing, keys["inbox"], input_cost, output, overdraft)

        def amounts(output: int) -> dict[str, int]:
            presumed = min(output, _PRESUMED_OUTPUT)
            return {"tokens": input_cost + output, "presumed_tokens": input_cost + presumed}

        if look_first:
            if isinstance(granted := allowed(), Busy) and release_abandoned():
                granted = allowed()
            if isinstance(granted, Busy):
                return granted
            output = granted
        columns = {f"{kind}_key": key for kind, key in keys.items()} | amounts(output)
        row = Reservation(own, self.conversation.pk, self.conversation.fence, **columns)
        # It is written before the others are read, so that of two rivals at least one sees the other.
        with one_commit_on_sqlite():
            compiled_sql.insert(Reservation, [row])
            kept = False
            try:
                if isinstance(granted := allowed(), Busy):
                    return granted
                if granted < output:
                    compiled_sql.update(Reservation, own, amounts(granted))
                    row.presumed_tokens = amounts(granted)["presumed_tokens"]
                kept = True
            finally:
                if not kept:
                    _delete(row)
        # Where the site sets no bound, name none unless the budget must: the model's own may be lower.
        is_unbounded = self.output_tokens is None and granted == _OUTPUT_GUESS
        return Spending(inbox, keys, None if is_unbounded else granted, row)


def release_abandoned() -> bool:
    """Charges and releases the reservations whose lease has ended. Returns whether there were any."""
    lease = Conversation.objects.filter(
        pk=OuterRef("conversation_id"), fence=OuterRef("fence"), lease_until__gt=timezone.now()
    )
    abandoned = list(Reservation.objects.filter(~Exists(lease)))
    for row in abandoned:
        keys = {kind: key for kind in KINDS if (key := getattr(row, f"{kind}_key"))}
        with write_transaction():  # which checks no foreign key, and ends with the shared rows
            if _delete(row):
                _charge(keys, row.presumed_tokens, is_estimate=True)
    if abandoned:
        wake_waiters()
    return bool(abandoned)


def _charge(keys: dict[str, str], tokens: int, *, is_estimate: bool) -> int:
    """Returns what the inbox has now spent."""
    charged = [*keys.values(), *([budget.estimates_key(keys["inbox"])] if is_estimate else [])]
    return counters.add(dict.fromkeys(charged, tokens), budget.COUNTER_SECONDS)[keys["inbox"]].value


def _delete(row: Reservation) -> bool:
    database = connection()
    own = Reservation._meta.pk.get_db_prep_value(row.pk, database)
    with database.cursor() as cursor:
        cursor.execute(f"DELETE FROM {Reservation._meta.db_table} WHERE id = %s", [own])
        return bool(cursor.rowcount)
