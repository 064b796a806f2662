"""Tells other processes which conversations to look at. It carries no data, so losing it only costs time."""

import asyncio
import logging
from contextlib import suppress
from typing import Any
from uuid import UUID

from channels import DEFAULT_CHANNEL_LAYER
from channels.layers import InMemoryChannelLayer, channel_layers

from ..base.hub import hub
from .worker import Worker

logger = logging.getLogger("masheev.engine")

_GROUP = "masheev"
_GATHER_SECONDS = 0.02
_PATIENCE_SECONDS = 5
_RETRY_SECONDS = 1
_MEMBERSHIP_SECONDS = 60  # so that notifications are not sent to a dead process for a day
_RENEW_SECONDS = 5


async def run_channel_layer(worker: Worker) -> None:
    """Sends and receives notifications for as long as the worker lives, if the site has a layer."""
    if DEFAULT_CHANNEL_LAYER not in channel_layers:
        return
    # An instance of our own, since one cannot receive on two loops and the site's consumers use theirs.
    layer: Any = channel_layers.make_backend(DEFAULT_CHANNEL_LAYER)
    if not isinstance(layer, InMemoryChannelLayer):
        layer.group_expiry = _MEMBERSHIP_SECONDS
        notifier = _Notifier(worker, layer)
        hub.notify_other_processes = notifier.notify
        await asyncio.gather(notifier.send(), notifier.listen())


class _Notifier:
    def __init__(self, worker: Worker, layer: Any) -> None:
        self._worker = worker
        self._layer = layer
        self._changed: set[UUID] = set()
        self._pending = asyncio.Event()
        self._failing = False

    def notify(self, conversation_id: UUID) -> None:
        """Queues a notification for the other processes. Any thread may call it."""
        self._changed.add(conversation_id)
        if not self._pending.is_set():
            with suppress(RuntimeError):  # the loop has closed
                self._worker.loop.call_soon_threadsafe(self._pending.set)

    async def send(self) -> None:
        while await self._pending.wait():
            self._pending.clear()
            changed = [self._changed.pop().hex for _ in range(len(self._changed))]
            message = {"type": "masheev.changed", "from": self._worker.id.hex, "conversations": changed}
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._layer.group_send(_GROUP, message)
                self._failing = False
            except Exception as error:
                await self._back_off(error)
            await asyncio.sleep(_GATHER_SECONDS)

    async def listen(self) -> None:
        channel = None
        while True:
            try:
                channel = channel or await self._layer.new_channel()
                await self._listen_on(channel)
            except Exception as error:
                await self._back_off(error)

    async def _listen_on(self, channel: str) -> None:
        await self._layer.group_add(_GROUP, channel)
        receiving = asyncio.ensure_future(self._receive(channel))
        try:
            while not (await asyncio.wait([receiving], timeout=_RENEW_SECONDS))[0]:
                # Membership expires, and a restart of Redis forgets it.
                await self._layer.group_add(_GROUP, channel)
            receiving.result()
        finally:
            receiving.cancel()

    async def _receive(self, channel: str) -> None:
        while True:
            message = await self._layer.receive(channel)
            if message["from"] != self._worker.id.hex:
                for conversation_id in message["conversations"]:
                    hub.notify(UUID(conversation_id))

    async def _back_off(self, error: Exception) -> None:
        if not self._failing:
            logger.warning("The channel layer failed, so processes follow each other by polling: %r", error)
        self._failing = True
        await asyncio.sleep(_RETRY_SECONDS)
