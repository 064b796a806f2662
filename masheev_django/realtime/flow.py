"""Bounds what one socket can pile up in memory. Daphne itself queues without limit in both directions."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..conf import exceeds, limits
from ..errors import TooMany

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
        self._backlog = 0
        self._drained = asyncio.Event()
        self._drained.set()
        # Daphne's `send` is a partial of its protocol object.
        self._protocol: Any = (getattr(send, "args", ()) or [send])[0]
        self._is_daphne = hasattr(self._protocol, "maxMessagePayloadSize")
        if self._is_daphne:
            self._transport = self._protocol.transport
            self._transport.unregisterProducer()  # the HTTP channel from before the upgrade
            self._transport.registerProducer(self, True)

    async def make_room(self, size: int) -> None:
        while exceeds(self._backlog, limits().backlog_bytes):
            await self._drained.wait()
        if not self._drained.is_set():
            self._backlog += size

    @contextmanager
    def any_size(self) -> Iterator[None]:
        """Daphne's cap on what it receives also refuses what we send, such as a turn with several cards."""
        if not self._is_daphne:
            yield
            return
        cap, self._protocol.maxMessagePayloadSize = self._protocol.maxMessagePayloadSize, 0
        try:
            yield
        finally:
            self._protocol.maxMessagePayloadSize = cap

    def close(self) -> None:
        if self._is_daphne and getattr(self._transport, "producer", None) is self:
            self._transport.unregisterProducer()
        self.stopProducing()

    def pauseProducing(self) -> None:
        self._drained.clear()

    def resumeProducing(self) -> None:
        self._backlog = 0
        self._drained.set()

    stopProducing = resumeProducing
