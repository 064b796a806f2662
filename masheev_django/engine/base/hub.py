"""Tells this process's listeners about conversations directly. Any thread may call it."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from pydantic_core import to_json

from ...models import Conversation, Event, Session, ToolCall, Turn

_MOST_PENDING_COMMITS = 64
_MOST_PENDING_BYTES = 512 * 1024


@dataclass(frozen=True)
class Commit:
    """What one transition committed."""

    conversation: Conversation
    events: list[Event]
    open_calls: list[ToolCall]
    took_lease: bool
    turn: Turn | None  # the latest, if the transition had to read it
    session: Session | None  # whose input it was, as a door has just authenticated it

    @cached_property
    def size(self) -> int:
        """The bytes in its frames."""
        return len(to_json([event.frame for event in self.events]))


class Draft(NamedTuple):
    """An answer's text while it is being written."""

    id: UUID
    text: str


class Listener:
    """Holds one reader's unread commits. Whatever it misses, it reads from the database instead."""

    __slots__ = ("_loop", "_thread", "_woken", "commits", "draft", "seq", "stale", "wants_text")

    def __init__(self, *, wants_text: bool) -> None:
        self.commits: deque[Commit] = deque()
        self.stale = True
        self.wants_text = wants_text
        self.seq = 0  # the latest that it has heard of
        self.draft: Draft | None = None  # the latest that it has read from the database
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._woken = asyncio.Event()

    async def wait(self) -> None:
        await self._woken.wait()
        self._woken.clear()

    def wake(self) -> None:
        if threading.get_ident() == self._thread:
            self._woken.set()
        else:
            with suppress(RuntimeError):  # its loop has closed
                self._loop.call_soon_threadsafe(self._woken.set)

    def has_room_for(self, commit: Commit) -> bool:
        """A reader that has stopped must not keep all that happens in memory."""
        pending = (*self.commits.copy(), commit)
        return len(pending) <= _MOST_PENDING_COMMITS and sum(c.size for c in pending) <= _MOST_PENDING_BYTES

    def mark_stale(self) -> None:
        self.stale = True
        self.wake()


class Hub:
    """Passes commits and streamed text to the listeners in this process."""

    def __init__(self) -> None:
        self.drafts: dict[UUID, Draft] = {}  # of the model calls that stream in this process
        self.revocations = 0  # grows when sessions end, so that feeds check theirs before they send again
        self.notify_other_processes: Callable[[UUID], None] = lambda conversation_id: None
        self.activity = 0  # grows with each change that is heard of and each listener, and wakes the sweeper
        self._listeners: dict[UUID, tuple[Listener, ...]] = {}
        self._lock = threading.Lock()

    @property
    def has_listeners(self) -> bool:
        return bool(self._listeners)

    @property
    def followed(self) -> list[UUID]:
        return list(self._listeners)

    def listeners(self, conversation_id: UUID) -> tuple[Listener, ...]:
        return self._listeners.get(conversation_id, ())

    @contextmanager
    def listen(self, conversation_id: UUID, *, wants_text: bool = False) -> Iterator[Listener]:
        listener = Listener(wants_text=wants_text)
        self.activity += 1
        with self._lock:
            self._listeners[conversation_id] = (*self.listeners(conversation_id), listener)
        try:
            yield listener
        finally:
            with self._lock:
                if rest := tuple(
                    other for other in self._listeners[conversation_id] if other is not listener
                ):
                    self._listeners[conversation_id] = rest
                else:
                    del self._listeners[conversation_id]

    def publish(self, commit: Commit) -> None:
        self.activity += 1
        for listener in self.listeners(commit.conversation.pk):
            listener.seq = max(listener.seq, commit.conversation.seq)
            if listener.has_room_for(commit):
                listener.commits.append(commit)
                listener.wake()
            else:
                listener.mark_stale()
        self.notify_other_processes(commit.conversation.pk)

    def publish_text(self, conversation_id: UUID, draft: Draft) -> None:
        self.drafts[conversation_id] = draft
        for listener in self.listeners(conversation_id):
            if listener.wants_text:
                listener.wake()

    def notify(self, conversation_id: UUID) -> None:
        """Makes a conversation's listeners read the database, after a change that this process did not
        see.
        """
        self.activity += 1
        for listener in self.listeners(conversation_id):
            listener.mark_stale()

    def note_revocation(self) -> None:
        """Makes this process's feeds check their sessions before they send again."""
        self.revocations += 1

    def fullest_text(self, conversation_id: UUID, stored: Draft) -> str:
        """Returns a draft's text, which is longer than the stored one if it streams in this process."""
        live = self.drafts.get(conversation_id)
        return (
            live.text if live and live.id == stored.id and len(live.text) > len(stored.text) else stored.text
        )


hub = Hub()
