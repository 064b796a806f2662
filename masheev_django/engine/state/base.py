"""`Transition`, which holds one conversation's rows while they are locked and changed."""

from collections.abc import Callable
from copy import copy
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model
from django.dispatch import Signal

from ... import signals
from ...models import Approval, ApprovalState, CallState, Conversation, Event, Message, Role, ToolCall, Turn
from ...models.message import words_of
from ...protocol.server_frames import MessageStored, Stored
from ..base import compiled_sql
from ..base.hub import Commit
from ..base.site_code.receivers import send_signal
from ..base.telemetry import log_event
from .serializers import chat_message, open_calls_of
from .stored_frames import stored_form

M = TypeVar("M", bound=Model)


class Rows:
    """Collects changes, so that a row which is touched several times is written once."""

    def __init__(self) -> None:
        self._new: dict[type[Model], list[Model]] = {}
        self._tracked: list[tuple[Model, dict[str, Any]]] = []

    def add(self, row: M) -> M:
        self._new.setdefault(type(row), []).append(row)
        return row

    def track(self, row: M) -> M:
        """Writes later assignments to a row's fields. Replace a JSON value; do not mutate it."""
        self._tracked.append((row, vars(row).copy()))
        return row

    def flush(self) -> None:
        for row, saved in self._tracked:
            now = vars(row)
            if changed := {
                name: now[name] for name in compiled_sql.columns(type(row)) if now[name] != saved[name]
            }:
                compiled_sql.update(type(row), row.pk, changed)
                saved.update(changed)
        new, self._new = self._new, {}
        for model, rows in new.items():
            compiled_sql.insert(model, rows)
            if model is not Event:  # which never changes
                for row in rows:
                    self.track(row)


class Transition:
    """One change to one conversation. It loads rows when they are first read, and gathers the events."""

    def __init__(self, conversation: Conversation, now: datetime, rows: Rows) -> None:
        self.conversation = conversation
        self.now = now
        self.rows = rows
        self.events: list[Event] = []
        self.after_commit: list[Callable[[], object]] = []
        self.calls_moved = False
        self.took_lease = False
        self.commit: Commit | None = None  # once committed
        self.reply: Message | None = None  # the assistant message that this transition stored
        self.loaded_turn: Turn | None = None
        self._approvals: dict[UUID, Approval] = {}

    @property
    def turn(self) -> Turn:
        """The latest turn, which must exist."""
        if self.loaded_turn is None:
            [turn] = compiled_sql.select(Turn, pk=self.conversation.turn_id)
            self.loaded_turn = self.rows.track(turn)
        return self.loaded_turn

    def reuse_turn_of(self, earlier: Commit) -> None:
        """Spares reading the turn, if no other transition has come since that commit."""
        if (
            earlier.turn
            and not self.loaded_turn
            and self.conversation.version == earlier.conversation.version + 1
        ):
            self.loaded_turn = self.rows.track(copy(earlier.turn))

    def after(self, seconds: float | None) -> datetime | None:
        return None if seconds is None else self.now + timedelta(seconds=seconds)

    def emit(self, frame: Stored, *, session_id: UUID | None = None, ends_turn: UUID | None = None) -> None:
        conversation = self.conversation
        conversation.seq += 1
        frame.conversation_id, frame.seq = conversation.pk, conversation.seq
        event = Event(
            conversation_id=conversation.pk,
            seq=conversation.seq,
            frame=frame.wire(),
            session_id=session_id,
            ends_turn=ends_turn,
        )
        self.events.append(event)
        self.rows.add(stored_form(event))

    def signal(self, signal: Signal, sender: type[Model], **arguments: Any) -> None:
        if signal.has_listeners(sender):
            self.after_commit.append(partial(send_signal, self.conversation.pk, signal, sender, **arguments))

    def log(self, event: str, **fields: object) -> None:
        self.after_commit.append(
            partial(log_event, event, self.conversation, turn=self.conversation.turn_id, **fields)
        )

    # Messages

    @cached_property
    def queue(self) -> list[Message]:
        """Messages that wait for their turn, oldest first."""
        if not self.conversation.queued_message_count:
            return []
        waiting = compiled_sql.select(
            Message, conversation=self.conversation.pk, position=None, order=("created_at",)
        )
        return [self.rows.track(message) for message in waiting]

    def store_message(self, role: Role, content: str, *, queued: bool = False, **fields: Any) -> Message:
        message = Message(
            conversation_id=self.conversation.pk, role=role, content=content, created_at=self.now, **fields
        )
        message.words = words_of(role, content)
        self.rows.add(message)
        if queued:
            self.queue.append(message)
        else:
            self.append_to_history(message)
        if (content or message.files) and role != Role.NOTICE:
            self.emit(MessageStored(message=chat_message(message)), session_id=message.session_id)
            self.signal(signals.message_created, Message, message=message, conversation=self.conversation)
        return message

    def store_notice(self, words: str, data: str, **fields: Any) -> None:
        """Tells the model something. `words` is one line of our own; whatever others wrote goes in `data`."""
        self.store_message(Role.NOTICE, f"{words}\n{data}", **fields)

    def append_to_history(self, message: Message) -> None:
        """Gives a message the next place in the history."""
        message.position = self.conversation.length
        self.conversation.length += 1

    # Calls

    @cached_property
    def _calls(self) -> list[ToolCall]:
        return [self.rows.track(call) for call in open_calls_of(self.conversation)]

    @property
    def open_calls(self) -> list[ToolCall]:
        return [call for call in self._calls if call.is_open]

    @property
    def turn_calls(self) -> list[ToolCall]:
        """The open calls that the current turn waits for."""
        return [call for call in self._calls if call.is_open and not call.detached]

    def add_call(self, call: ToolCall) -> ToolCall:
        self._calls.append(self.rows.add(call))
        return call

    def call(self, call_id: UUID) -> ToolCall | None:
        """Returns any call of this conversation, open or not."""
        if known := next((call for call in self._calls if call.pk == call_id), None):
            return known
        finished = compiled_sql.find(ToolCall, conversation=self.conversation.pk, pk=call_id)
        return finished and self.rows.track(finished)

    def add_approval(self, call: ToolCall, approval: Approval) -> None:
        self._approvals[call.pk] = self.rows.add(approval)

    def pending_approval(self, call: ToolCall) -> Approval:
        assert call.state == CallState.AWAITING_APPROVAL
        if call.pk not in self._approvals:
            [approval] = compiled_sql.select(Approval, call=call.pk, state=ApprovalState.PENDING)
            self._approvals[call.pk] = self.rows.track(approval)
        return self._approvals[call.pk]
