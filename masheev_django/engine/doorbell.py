"""Tells other processes which conversations to look at. It carries no data, so losing it only costs time."""

import asyncio
import logging
from typing import Any
from uuid import UUID

from channels.layers import InMemoryChannelLayer, get_channel_layer

from .hub import hub
from .worker import Worker

logger = logging.getLogger("masheev.engine")

_GROUP = "masheev"
_GATHER_SECONDS = 0.02
_PATIENCE_SECONDS = 5
_RETRY_SECONDS = 1


def start_doorbell(worker: Worker) -> None:
    layer = get_channel_layer()
    if layer is not None and not isinstance(layer, InMemoryChannelLayer):
        doorbell = Doorbell(worker, layer)
        hub.ring_others = doorbell.ring
        worker.spawn(doorbell.listen())


class Doorbell:
    def __init__(self, worker: Worker, layer: Any) -> None:
        self._worker = worker
        self._layer = layer
        self._rung: set[UUID] = set()
        self._sending = False
        self._failing = False

    def ring(self, conversation_id: UUID) -> None:
        self._rung.add(conversation_id)
        if not self._sending:
            self._sending = True
            self._worker.spawn_from_any_thread(self._send)

    async def _send(self) -> None:
        while self._rung:
            rung = [self._rung.pop().hex for _ in range(len(self._rung))]
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    message = {"type": "masheev.ring", "from": self._worker.id.hex, "conversations": rung}
                    await self._layer.group_send(_GROUP, message)
                self._failing = False
            except Exception as error:
                await self._back_off(error)
            await asyncio.sleep(_GATHER_SECONDS)
        self._sending = False

    async def listen(self) -> None:
        while True:
            try:
                await self._listen_on(await self._layer.new_channel())
            except Exception as error:
                await self._back_off(error)

    async def _listen_on(self, channel: str) -> None:
        receiving = asyncio.ensure_future(self._receive(channel))
        try:
            while not receiving.done():
                # Membership expires, and a restart of Redis forgets it.
                await self._layer.group_add(_GROUP, channel)
                await asyncio.wait([receiving], timeout=min(10, getattr(self._layer, "group_expiry", 20) / 2))
            receiving.result()
        finally:
            receiving.cancel()

    async def _receive(self, channel: str) -> None:
        while True:
            message = await self._layer.receive(channel)
            if message["from"] != self._worker.id.hex:
                for conversation_id in message["conversations"]:
                    hub.ring(UUID(conversation_id))

    async def _back_off(self, error: Exception) -> None:
        if not self._failing:
            logger.warning("The channel layer failed, so processes follow each other by polling: %r", error)
        self._failing = True
        await asyncio.sleep(_RETRY_SECONDS)
