"""Holds a turn's model calls to the visitor's budget."""

from contextlib import AbstractContextManager

from ...conf import ModelConfig
from ...models import Session
from ...providers import Usage
from ..base.telemetry import Outcome, TurnSpan
from ..base.threads import arun_db
from ..completion.complete import Meter
from ..completion.room import Fitted
from ..limits import budget


class BudgetMeter(Meter):
    """Reserves each attempt's tokens from the visitor's budget, and traces it."""

    def __init__(self, session: Session, span: TurnSpan) -> None:
        self.first_trimmed: int | None = None  # entries that the first attempt left out
        self.reservation: budget.Reservation | None = None  # until it is settled
        self._session = session
        self._span = span
        self._used = ("", Usage(0, 0))

    async def reserve(self, fitted: Fitted) -> int | None:
        if self.first_trimmed is None:
            self.first_trimmed = fitted.trimmed
        self.reservation = await arun_db(self._reserve, fitted)
        return self.reservation.output_tokens

    def _reserve(self, fitted: Fitted) -> budget.Reservation:
        self.settle()
        return budget.reserve(self._session, fitted.input_tokens, fitted.request.max_output_tokens)

    def span(self, model: ModelConfig) -> AbstractContextManager[Outcome]:
        return self._span.model_call(model)

    def record(self, alias: str, used: Usage) -> None:
        self._used = (alias, used)

    def settle(self) -> None:
        """Charges the latest attempt, at most once. If this is lost, its whole reservation stays spent."""
        reservation, self.reservation = self.reservation, None
        if reservation:
            reservation.settle(*self._used)
