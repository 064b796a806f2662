"""Lets one of a visitor's conditional calls through at a time, in any conversation or process.

A rule such as "staff approve refunds above a total" must see what the previous refund did.
"""

import secrets
import time
from dataclasses import dataclass, field

from django.db.models import QuerySet

from ...models import Counter
from ..base.db import write_transaction
from ..state.leases import LEASE


class VisitorLockLost(Exception):
    """The gate expired during a pause or an outage, so what was judged inside it may be out of date."""


@dataclass(frozen=True, slots=True)
class VisitorLock:
    visitor: str
    ticket: int = field(default_factory=lambda: secrets.randbits(62))

    def enter(self) -> bool:
        with write_transaction():
            Counter.objects.filter(key=self._key, expires__lte=time.time()).delete()
            mine = Counter(key=self._key, value=self.ticket, expires=_expiry())
            Counter.objects.bulk_create([mine], ignore_conflicts=True)
            return self._held.exists()

    def renew(self) -> bool:
        with write_transaction():
            return bool(self._held.update(expires=_expiry()))

    def leave(self) -> None:
        with write_transaction():
            self._held.delete()

    @property
    def _key(self) -> str:
        return f"gate:{self.visitor}"

    @property
    def _held(self) -> QuerySet[Counter]:
        return Counter.objects.filter(key=self._key, value=self.ticket)


def _expiry() -> int:
    return int(time.time() + LEASE.total_seconds())
