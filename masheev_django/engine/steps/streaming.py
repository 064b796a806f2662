"""Gathers a model's text, and passes it on in a few large pieces instead of many small ones."""

import asyncio
from uuid import UUID

from ...text import storable
from ..base.hub import Draft, hub

_PAUSE_SECONDS = 0.05


class TextStream:
    def __init__(self, conversation_id: UUID, draft_id: UUID) -> None:
        self._conversation_id = conversation_id
        self._draft_id = draft_id
        self._text = ""
        self._pieces: list[str] = []
        self._timer: asyncio.TimerHandle | None = None

    @property
    def text(self) -> str:
        if self._pieces:
            self._text += storable("".join(self._pieces))
            self._pieces.clear()
        return self._text

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._timer is None:
            self._tick()

    def _tick(self) -> None:
        """Text that follows a silence goes out at once."""
        self._timer = None
        if self._pieces and self.publish():
            self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._tick)

    def publish(self) -> bool:
        if visible := bool(self.text) and not self._text.isspace():
            hub.publish_text(self._conversation_id, Draft(self._draft_id, self._text))
        return visible

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if (live := hub.drafts.get(self._conversation_id)) and live.id == self._draft_id:
            del hub.drafts[self._conversation_id]
