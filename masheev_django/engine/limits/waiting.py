"""Where model calls wait for other calls' reservations. Only the first in each line looks at the budget."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

_LOOK_AGAIN_SECONDS = 1  # for calls that end in other processes


class Line:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.front = asyncio.Lock()
        self.woken = asyncio.Event()

    async def wait(self) -> None:
        """Returns when a reservation may have been released since the last return."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_AGAIN_SECONDS * random.uniform(0.75, 1.25)):
                await self.woken.wait()
        self.woken.clear()


_lines = WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], Line]()


@asynccontextmanager
async def front_of_line(key: str) -> AsyncIterator[Line]:
    """Waits behind this loop's earlier calls that the same share holds up."""
    line = _lines.setdefault((asyncio.get_running_loop(), key), Line())
    async with line.front:
        yield line


def wake_waiters() -> None:
    """Any thread may call this."""
    for reference in _lines.valuerefs():
        if line := reference():
            with suppress(RuntimeError):  # its loop has closed
                line.loop.call_soon_threadsafe(line.woken.set)
