"""Lets one of a visitor's conditional calls through at a time, in any conversation or process.

A rule such as "staff approve refunds above a total" must see what the previous refund did.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from uuid import NAMESPACE_OID, UUID, uuid5
from weakref import WeakValueDictionary

from ..base.hub import hub
from ..base.threads import arun_db_with_retry
from ..limits.row_lock import RowLock
from ..state.leases import LEASE

_PATIENCE_SECONDS = 120
_LOOK_AGAIN_SECONDS = 1  # for a holder that has died, or a process that no channel layer connects to this one


class VisitorBusy(Exception):
    """Another of the visitor's calls has kept the lock for too long."""


class VisitorLockLost(Exception):
    """The lock expired during a pause or an outage, so what was checked under it may be out of date."""


class VisitorLock(RowLock):
    """What one of a visitor's calls holds at a time. It expires like a lease."""

    def __init__(self, visitor: str) -> None:
        super().__init__(f"visitor-lock:{visitor}", LEASE.total_seconds())
        self.visitor = visitor

    def leave(self) -> None:
        super().leave()
        hub.notify(self.topic)
        hub.notify_other_processes(self.topic)

    @property
    def topic(self) -> UUID:
        """What those who wait for the lock listen to, as if it were a conversation."""
        return uuid5(NAMESPACE_OID, self.key)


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
