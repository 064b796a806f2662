"""Holds a turn's model calls to the visitor's budget."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TypeVar

from ...conf import ModelConfig, Prices
from ...models import Conversation, Session, Turn
from ...providers import Usage
from ..base.db import connection, write_transaction
from ..base.telemetry import Outcome, TurnSpan
from ..base.threads import arun_db
from ..completion.complete import Meter
from ..completion.room import Fitted
from ..limits import budget
from ..limits.budget import Busy
from ..limits.reservations import Claim, Spending
from ..limits.shares import BudgetSpent
from ..limits.waiting import front_of_line
from ..state.leases import LeaseLost

T = TypeVar("T")

_TOKENS_PER_SECOND = 100  # presumed of a call that is cut off, whose reasoning nobody sees


class BudgetMeter(Meter):
    """Reserves each attempt's tokens from the visitor's budget, and traces it."""

    def __init__(self, session: Session, conversation: Conversation, turn: Turn, span: TurnSpan) -> None:
        self.visitor = session.visitor
        self.most_input_tokens = budget.most_input_tokens(session.inbox)
        self.first_trimmed: int | None = None  # entries that the first attempt left out
        self._session = session
        self._conversation = conversation
        self._continues_turn = bool(turn.call_count or turn.correction_count or turn.crash_count)
        self._span = span
        self._prices: Prices | None = None
        self._started = 0.0
        # A thread goes on after its task is cancelled, so `_close` may overtake `_reserve`.
        self._lock = threading.RLock()
        self._closed = False
        self._spending: Spending | None = None
        self._charged = False
        self._is_asking = False

    async def reserve(self, fitted: Fitted, model: ModelConfig) -> int | None:
        if self.first_trimmed is None:
            self.first_trimmed = fitted.trimmed
        self._prices = model.prices
        claim = Claim(
            self._session,
            self._conversation,
            fitted.input_tokens,
            fitted.request.max_output_tokens,
            model.prices,
            self._continues_turn,
        )
        outcome = await self._ask(claim, look_first=False)
        while isinstance(busy := outcome, Busy):
            async with front_of_line(busy.key) as line:
                while (outcome := await self._ask(claim, look_first=True)) == busy:
                    await line.wait()
        assert isinstance(outcome, Spending)
        self._started = time.monotonic()
        return outcome.output_tokens

    async def _ask(self, claim: Claim, *, look_first: bool) -> Spending | Busy:
        self._is_asking = True
        outcome = await arun_db(self._reserve, claim, look_first=look_first)
        self._is_asking = False
        return outcome

    def _reserve(self, claim: Claim, *, look_first: bool) -> Spending | Busy:
        with self._lock:
            if self._closed:
                raise LeaseLost
            self._settle()  # an answer that was not stored
            try:
                outcome = claim.reserve(look_first=look_first)
            except BudgetSpent as refusal:
                budget.report_refusal(self._session.inbox, refusal)
                raise
            if isinstance(outcome, Spending):
                self._spending, self._charged = outcome, False
            return outcome

    def span(self, model: ModelConfig) -> AbstractContextManager[Outcome]:
        return self._span.model_call(model)

    def record(self, alias: str, used: Usage, *, cut_off: bool) -> None:
        if (spending := self._spending) is None:
            return
        spending.alias, spending.used, spending.is_estimate = alias, used, cut_off
        if cut_off:
            unseen = round((time.monotonic() - self._started) * _TOKENS_PER_SECOND)
            output = max(used.output_tokens, min(unseen, spending.output_tokens or unseen))
            spending.cost = budget.most_input_cost(used.input_tokens, self._prices) + output
        else:
            spending.cost = budget.billed_tokens(used, self._prices)

    @contextmanager
    def settling(self, transaction: AbstractContextManager[T]) -> Iterator[T]:
        """Enters a transaction, and settles the latest attempt with it."""
        # SQLite has one writer anyway. Elsewhere the inbox's rows must not stay locked until that commit.
        charges_inside = connection().vendor == "sqlite"
        with self._lock:
            spending = self._spending
            if spending and not charges_inside and not self._charged:
                self._spending = None  # if this fails half way, the lease's end charges the reservation
                spending.charge()
                self._spending, self._charged = spending, True
            with transaction as entered:
                yield entered
                if spending:
                    if charges_inside:
                        spending.charge()
                    spending.release()
            self._spending = None
            if spending:
                spending.report()

    async def settle(self) -> None:
        await arun_db(self._settle)

    async def aclose(self) -> None:
        """Settles what is left, and reserves no more. If this is lost, the lease's end releases it."""
        if self._is_asking or self._spending:
            closing = asyncio.ensure_future(arun_db(self._close))
            while not closing.done():
                with suppress(asyncio.CancelledError):  # a worker that closes cancels a second time
                    await asyncio.shield(closing)

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            self._settle()

    def _settle(self) -> None:
        with self._lock:
            if self._spending:
                with self.settling(write_transaction()):
                    pass
