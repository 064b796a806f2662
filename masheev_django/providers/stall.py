"""A deadline that moves while a stream makes progress."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .base import ProviderError


class Watch:
    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._timeout = timeout
        self._seconds = seconds
        self._now = asyncio.get_running_loop().time
        self._renew_at = 0.0
        self.progressed()

    def progressed(self) -> None:
        # Moving a timer costs more than reading a chunk, so it moves in steps of a tenth.
        if (now := self._now()) >= self._renew_at:
            self._renew_at = now + self._seconds / 10
            self._timeout.reschedule(self._renew_at + self._seconds)

    def end_within(self, seconds: float) -> None:
        self._renew_at = float("inf")
        self._timeout.reschedule(self._now() + seconds)


@asynccontextmanager
async def unless_stalled(seconds: float) -> AsyncIterator[Watch]:
    try:
        async with asyncio.timeout(None) as timeout:
            yield Watch(timeout, seconds)
    except TimeoutError:
        raise ProviderError("unavailable", f"the model sent nothing for {seconds:g} seconds") from None
