"""Bounds the model calls of one event loop, and shares them fairly among visitors."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slots:
    """A visitor gets another only while more are free than they hold, so nobody gets over half, rounded up.

    A freed slot goes to the waiting visitor who holds the fewest.
    """

    def __init__(self, most: int | None) -> None:
        self._free = most or float("inf")
        self._held = Counter[str]()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def held_by(self, visitor: str) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(visitor, deque()).append(granted)
        try:
            self._grant()
            await granted
            yield
        finally:
            granted.cancel()  # which does nothing if it has its slot
            if not granted.cancelled():
                self._free += 1
                self._held[visitor] -= 1
                if not self._held[visitor]:
                    del self._held[visitor]
                self._grant()

    def _grant(self) -> None:
        while self._waiting and self._free:
            visitor = min(self._waiting, key=self._held.__getitem__)
            if self._held[visitor] >= self._free:
                return
            line = self._waiting.pop(visitor)
            if not (granted := line.popleft()).cancelled():
                self._free -= 1
                self._held[visitor] += 1
                granted.set_result(None)
            if line:  # behind the other visitors
                self._waiting[visitor] = line
