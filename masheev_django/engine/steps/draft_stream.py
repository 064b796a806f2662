"""Passes a draft's text on to its readers, in a few large pieces instead of many small ones."""

import asyncio
from collections.abc import Awaitable, Callable
from uuid import UUID

from ..base.hub import Draft, hub
from ..completion.text_buffer import TextBuffer

_PAUSE_SECONDS = 0.05


class DraftStream(TextBuffer):
    """A model's text, which goes to the conversation's listeners as it grows."""

    def __init__(self, conversation_id: UUID, draft_id: UUID, restart: Callable[[], Awaitable[UUID]]) -> None:
        """`restart` voids the stored draft, and gives the id of the next."""
        super().__init__()
        self._conversation_id = conversation_id
        self._draft_id = draft_id
        self._restart = restart
        self._timer: asyncio.TimerHandle | None = None

    def add(self, piece: str) -> None:
        self.pieces.append(piece)
        if self._timer is None:
            self._flush()

    async def discard(self) -> None:
        if self.text:
            draft_id = await self._restart()
            self.close()
            self._draft_id = draft_id
        await super().discard()

    def _flush(self) -> None:
        """Publishes what has come, and waits for more. So text that follows a silence goes out at once."""
        self._timer = None
        if self.has_grown and self.publish():
            self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._flush)

    def publish(self) -> bool:
        """Gives the text to this process's readers, and returns whether there is any to see."""
        if visible := bool(text := self.text) and not text.isspace():
            hub.publish_text(self._conversation_id, Draft(self._draft_id, text))
        return visible

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if (live := hub.drafts.get(self._conversation_id)) and live.id == self._draft_id:
            del hub.drafts[self._conversation_id]
