"""A socket's plumbing: frames in order, within bounds, and tasks that end with it."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import ExitStack
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from pydantic_core import to_json

from .. import engine
from ..compat import DirectDispatchMixin
from ..errors import MasheevError
from .flow import Incoming, Outgoing

logger = logging.getLogger("masheev.api")

_MESSAGE_TOO_BIG = 1009


class Connection(DirectDispatchMixin, AsyncWebsocketConsumer):
    channel_layer_alias = ""  # one channel serves the whole process, so a socket needs none

    closing = False
    _handling: asyncio.Task[None] | None = None

    async def handle(self, source: str | bytes) -> None:
        raise NotImplementedError

    async def handle_unread_frame(self) -> None:
        """Called when the server has closed the socket over a frame that was too large to pass on."""
        raise NotImplementedError

    def describe(self, refusal: MasheevError, ref: str | None = None) -> engine.Frame:
        raise NotImplementedError

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self._incoming, self._outgoing = Incoming(), Outgoing(send)
        self._tasks: set[asyncio.Task[None]] = set()
        with ExitStack() as self.cleanup:
            try:
                await super().__call__(scope, receive, send)
            finally:
                self._outgoing.close()
                for task in self._tasks:
                    task.cancel()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.closing:
            return
        try:
            self._incoming.put(text_data or bytes_data or "")
        except MasheevError as refusal:
            await self.hang_up(refusal)
        else:
            self._handling = self._handling or self.start(self._handle_waiting())

    async def disconnect(self, code: int) -> None:
        """What a page sent just before it closed, such as a tool's result, still counts."""
        self.closing = True
        self._outgoing.close()
        if self._handling:
            await self._handling
        if code == _MESSAGE_TOO_BIG or self._outgoing.refused_a_large_frame:
            await self.handle_unread_frame()

    async def _handle_waiting(self) -> None:
        while self._incoming:
            await self.handle(self._incoming.take())
            await asyncio.sleep(0)  # a run of frames that need no waiting must not hold up the loop
        self._handling = None

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self.closing:
            if not isinstance(error, OSError):  # how a server says that the client has left
                logger.error("A socket failed.", exc_info=error)
            self.closing, self._handling = True, None
            self.start(self.close(4500))  # so that the client reconnects and catches up

    async def deliver(self, *frames: engine.Frame) -> None:
        for frame in frames:
            await self._outgoing.make_room()
            if not self.closing:
                with self._outgoing.any_size():
                    await self.send(to_json(frame).decode())

    async def hang_up(self, refusal: MasheevError, ref: str | None = None) -> None:
        self._incoming = Incoming()
        if not self.closing:
            self.closing = True
            await self.send(to_json(self.describe(refusal, ref)).decode())
            await self.close(4000 + refusal.status)
