"""Bounds what one socket can pile up in memory. Daphne itself queues without limit in both directions."""

import asyncio
import logging
from collections import deque
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from ..compat import DaphneSocket, is_served_by_daphne
from ..conf import exceeds, limits
from ..errors import TooMany

logger = logging.getLogger("masheev.api")

_MOST_WAITING_FRAMES = 1000


class Incoming:
    """Frames that have arrived and wait for their turn."""

    def __init__(self) -> None:
        self._frames: deque[str | bytes] = deque()
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._frames)

    def put(self, frame: str | bytes) -> None:
        if len(self._frames) >= _MOST_WAITING_FRAMES or exceeds(self._size, limits().backlog_bytes):
            self._frames.clear()
            raise TooMany("too_many_frames", "Frames came faster than they could be handled.", retry_after=1)
        self._frames.append(frame)
        self._size += len(frame)

    def take(self) -> str | bytes:
        frame = self._frames.popleft()
        self._size -= len(frame)
        return frame


class Outgoing:
    """Makes a sender wait while its reader is behind. What it misses meanwhile is in the database.

    Other servers wait in `send`. Daphne's returns at once, so this asks Twisted, as a streaming producer.
    """

    def __init__(self, send: Any) -> None:
        self._drained = asyncio.Event()
        self._drained.set()
        self._daphne = DaphneSocket.find(send)
        if self._daphne:
            self._daphne.register_producer(self)
        elif is_served_by_daphne():
            _warn_of_no_back_pressure()

    async def make_room(self) -> None:
        await self._drained.wait()

    def any_size(self) -> AbstractContextManager[None]:
        """Allows frames of any size inside, such as a turn with several cards."""
        return self._daphne.without_size_cap() if self._daphne else nullcontext()

    @property
    def refused_a_large_frame(self) -> bool:
        return bool(self._daphne and self._daphne.refused_a_large_frame)

    def close(self) -> None:
        if self._daphne:
            self._daphne.unregister_producer(self)
        self.stopProducing()

    def pauseProducing(self) -> None:
        self._drained.clear()

    def resumeProducing(self) -> None:
        self._drained.set()

    stopProducing = resumeProducing


@cache
def _warn_of_no_back_pressure() -> None:
    logger.warning(
        "Daphne is serving, but the connection behind a socket cannot be found, so frames will pile up in "
        "memory for a client that stops reading. Put with_masheev() outside any ASGI middleware that "
        "wraps `send`. If it is outermost already, this version of Daphne is not supported."
    )
