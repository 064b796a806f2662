"""Lets one of a visitor's conditional calls through at a time, in any conversation or process.

A rule such as "staff approve refunds above a total" must see what the previous refund did.
"""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from uuid import NAMESPACE_OID, UUID, uuid5
from weakref import WeakValueDictionary

from django.db.models import QuerySet

from ...models import Counter
from ..base.db import write_transaction
from ..base.hub import hub
from ..base.threads import arun_db_with_retry
from ..state.leases import LEASE

_PATIENCE_SECONDS = 120
_LOOK_AGAIN_SECONDS = 1  # for a holder that has died, or a process that no channel layer connects to this one


class VisitorBusy(Exception):
    """Another of the visitor's calls has kept the lock for too long."""


class VisitorLockLost(Exception):
    """The lock expired during a pause or an outage, so what was checked under it may be out of date."""


@dataclass(frozen=True, slots=True)
class VisitorLock:
    """A row that one of a visitor's calls holds at a time, and that expires like a lease."""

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
        hub.notify(self.topic)
        hub.notify_other_processes(self.topic)

    def is_taken(self) -> bool:
        return Counter.objects.filter(key=self._key, expires__gt=time.time()).exists()

    @property
    def topic(self) -> UUID:
        """What those who wait for the lock listen to, as if it were a conversation."""
        return uuid5(NAMESPACE_OID, self._key)

    @property
    def _key(self) -> str:
        return f"visitor-lock:{self.visitor}"

    @property
    def _held(self) -> QuerySet[Counter]:
        return Counter.objects.filter(key=self._key, value=self.ticket)


class VisitorLocks:
    """One worker's locks. Its calls queue in memory, so only a visitor's first one asks the database."""

    def __init__(self) -> None:
        self.held: set[VisitorLock] = set()
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, lock: VisitorLock) -> AsyncIterator[None]:
        """Takes the lock, or raises `VisitorBusy`. Whatever ends the call must `leave` it, since a tool
        outlives a block that is cancelled. From the block's end it is no longer renewed.
        """
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await stack.enter_async_context(self._queues.setdefault(lock.visitor, asyncio.Lock()))
                    await _enter_when_free(lock)
            except TimeoutError:
                raise VisitorBusy from None
            self.held.add(lock)
            stack.callback(self.held.discard, lock)
            yield


async def _enter_when_free(lock: VisitorLock) -> None:
    while not await arun_db_with_retry(lock.enter):
        with hub.listen(lock.topic) as listener:
            while await arun_db_with_retry(lock.is_taken):
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_AGAIN_SECONDS):
                        await listener.wait()


def _expiry() -> int:
    return int(time.time() + LEASE.total_seconds())
