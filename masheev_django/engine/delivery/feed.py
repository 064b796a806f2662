"""Sends a conversation's frames to one session: in order, with no gap and no repeat."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from ...models import Conversation, Event, Session, ToolCall
from ..base import identity
from ..base.hub import Commit, Draft, Listener, hub
from ..base.threads import arun_db
from ..flows.client_calls import claim_client_calls, is_offered_to
from ..flows.queries import own_conversation
from ..state import serializers, stored_frames

Frame = dict[str, Any]

_TRUST_SESSION_SECONDS = 3


@contextmanager
def follow_conversation(
    session: Session, conversation_id: UUID, after: int = 0, *, deltas: bool = True
) -> Iterator["Feed"]:
    """Opens a feed, which also claims for this session the client calls that are offered to it."""
    with hub.listen(conversation_id, wants_text=deltas) as listener:
        yield Feed(session, conversation_id, after, listener)


class Feed:
    """Keeps one client's place in a conversation, and gives the frames that follow it."""

    def __init__(self, session: Session, conversation_id: UUID, after: int, listener: Listener) -> None:
        self.session = session
        self.conversation_id = conversation_id
        self.seq = after
        self.history_ends: int | None = None  # the conversation's `seq` when this feed first read it
        self.sent: tuple[str, int] = ("", 0)  # which draft the client has, and how much of it
        self._listener = listener
        self._open_calls: list[ToolCall] = []
        self._offers_tried: set[tuple[UUID, object]] = set()
        self.trust(session)

    def watch_from_start(self, first_commit: Commit | None) -> None:
        """Starts from the commit that made the conversation, which spares a first read."""
        self.history_ends = 0
        if first_commit:
            self._listener.commits.appendleft(first_commit)
            self._listener.stale = False

    def trust(self, session: Session) -> None:
        """Takes a session that the door has just authenticated, so that it need not be checked again yet."""
        self.session = session
        self._trusted = (time.monotonic() + _TRUST_SESSION_SECONDS, hub.revocations)

    async def next(self) -> list[Frame]:
        """Waits until there is something to send."""
        while not (frames := await self.poll()):
            await self.wait()
        return frames

    async def wait(self) -> None:
        if not (self._listener.stale or self._listener.commits):
            await self._listener.wait()

    async def poll(self) -> list[Frame]:
        place = (self.seq, self.sent, self._offers_tried)
        try:
            return await self._poll()
        except BaseException:  # nothing was delivered, so the next poll reads it all again
            self.seq, self.sent, self._offers_tried = place
            self._listener.stale = True
            raise

    async def _poll(self) -> list[Frame]:
        notified = self._listener.stale  # which, with nothing to send, may mean a sign-out
        events = await self._new_events()
        if not self._listener.stale and self._has_new_offers():
            await arun_db(claim_client_calls, self.session.pk, self.conversation_id)
            events += await self._new_events()
        frames = [frame for event in events for frame in self._present(event)]
        if (draft := self._listener.draft) and not self._listener.stale:
            frames += self._delta(str(draft.id), hub.fullest_text(self.conversation_id, draft))
        if (frames or notified) and self._should_recheck(events):
            self.trust(await arun_db(identity.reauthenticate, self.session.pk))
        return frames

    async def _new_events(self) -> list[Event]:
        listener = self._listener
        events: list[Event] = []
        while listener.commits and not listener.stale:
            commit = listener.commits.popleft()
            if commit.conversation.seq - len(commit.events) == self.seq:
                events += commit.events
                self._move_to(commit.conversation.seq, commit.conversation, commit.open_calls)
            elif commit.conversation.seq > self.seq:
                listener.stale = True
        if listener.stale:
            listener.stale = False
            listener.commits.clear()
            conversation, stored, open_calls = await arun_db(self._read)
            events += stored
            self._move_to(stored[-1].seq if stored else conversation.seq, conversation, open_calls)
            listener.stale |= self.seq < conversation.seq
        return events

    def _read(self) -> tuple[Conversation, list[Event], list[ToolCall]]:
        conversation = own_conversation(self.session, self.conversation_id)
        events = stored_frames.read_page(conversation, self.seq) if conversation.seq > self.seq else []
        return conversation, events, serializers.open_calls_of(conversation)

    def _move_to(self, seq: int, conversation: Conversation, open_calls: list[ToolCall]) -> None:
        self.seq, self._open_calls = seq, open_calls
        if self.history_ends is None:
            self.history_ends = conversation.seq
        self._listener.seq = max(self._listener.seq, conversation.seq)
        self._listener.draft = (
            Draft(conversation.draft_id, conversation.draft) if conversation.draft_id else None
        )

    def _has_new_offers(self) -> bool:
        offers = {(call.pk, call.deadline) for call in self._open_calls if is_offered_to(self.session, call)}
        tried, self._offers_tried = self._offers_tried, set(offers)
        return bool(offers - tried)

    def _present(self, event: Event) -> list[Frame]:
        frame: Frame = event.frame
        if frame["type"] == "action:invoke" and not self._may_run(event, frame["invocationId"]):
            return [_without(frame, "args") | {"type": "action:update", "state": "running"}]
        if (action := frame.get("pendingAction")) and not self._may_run(event, action["executionId"]):
            return [_without(frame, "pendingAction")]
        if frame["type"] == "message" and (message := frame["message"])["role"] == "assistant":
            # The deltas of an answer that a client saw being written add up to the whole of it.
            watched = event.seq > (self.history_ends or 0) or self.sent[0] == message["id"]
            return [*(self._delta(message["id"], message["content"]) if watched else ()), frame]
        return [frame]

    def _may_run(self, event: Event, call_id: str) -> bool:
        is_open = any(str(call.pk) == call_id and serializers.in_page(call) for call in self._open_calls)
        return is_open and event.session_id == self.session.pk

    def _delta(self, message_id: str, text: str) -> list[Frame]:
        offset = self.sent[1] if self.sent[0] == message_id else 0
        if len(text) <= offset or not self._listener.wants_text:
            return []
        self.sent = (message_id, len(text))
        return [
            {
                "type": "delta",
                "messageId": message_id,
                "text": text[offset:],
                "offset": offset,
                "end": len(text),
            }
        ]

    def _should_recheck(self, events: list[Event]) -> bool:
        until, revocations = self._trusted
        return (
            time.monotonic() > until
            or revocations != hub.revocations
            or any(self._is_news_from_elsewhere(event) for event in events)
        )

    def _is_news_from_elsewhere(self, event: Event) -> bool:
        frame = event.frame
        if frame["type"] != "message" or event.seq <= (self.history_ends or 0):
            return False
        return frame["message"]["role"] != "assistant" and event.session_id != self.session.pk


def _without(frame: Frame, key: str) -> Frame:
    return {name: value for name, value in frame.items() if name != key}
