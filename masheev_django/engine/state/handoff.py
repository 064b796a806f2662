"""Records whether the assistant or a person has a conversation, and whether it waits for staff."""

from datetime import timedelta
from typing import Any

from ... import signals
from ...models import CallState, Conversation, DeskEvent, DeskEventKind, Handoff, ToolCall
from ...protocol.server_frames import HandoffChanged
from ..base.identity import user_key
from .base import Transition
from .waiting.unseen import mark_read

_BETWEEN_REMINDERS = timedelta(minutes=10)  # so that a live exchange does not mail staff with each message


def staff_name(user: Any) -> str:
    return "" if user is None else str(user.get_username())[:255]


def record_desk_event(t: Transition, kind: DeskEventKind, by: Any = None, **fields: Any) -> None:
    conversation = t.conversation
    conversation.desk_version += 1
    event = DeskEvent(
        conversation_id=conversation.pk,
        position=conversation.length,
        desk_version=conversation.desk_version,
        kind=kind,
        by_id=by and user_key(by),
        by_name=staff_name(by),
        created_at=t.now,
        **fields,
    )
    t.rows.add(event)


def ask_for_a_person(t: Transition, kind: DeskEventKind, reason: str = "", summary: str = "") -> None:
    """Puts the conversation in staff's queue, unless it is there already."""
    conversation = t.conversation
    if conversation.waiting_since:
        return
    conversation.person_asked_at = conversation.person_asked_at or t.now
    conversation.handoff_reason, conversation.handoff_summary = reason, summary
    conversation.waiting_since, conversation.resolved_at = t.now, None
    record_desk_event(t, kind, reason=reason, summary=summary)
    if conversation.handoff == Handoff.NONE:
        set_handoff(t, Handoff.REQUESTED)
    t.signal(signals.handoff_requested, Conversation, conversation=conversation)


def note_visitor_message(t: Transition) -> None:
    """Reopens the conversation, which then needs a reply if the assistant is silent."""
    conversation = t.conversation
    conversation.desk_version += 1
    mark_read(t, conversation.seq)
    if conversation.resolved_at:
        conversation.resolved_at = None
        record_desk_event(t, DeskEventKind.REOPENED)
    if conversation.handoff != Handoff.NONE and not conversation.waiting_since:
        conversation.waiting_since = t.now
        last = conversation.reminded_at
        conversation.remind_at = last + _BETWEEN_REMINDERS if last else t.now
        remind_staff_if_due(t)


def remind_staff_if_due(t: Transition) -> None:
    conversation = t.conversation
    if conversation.remind_at and conversation.remind_at <= t.now:
        conversation.remind_at, conversation.reminded_at = None, t.now
        t.signal(signals.reply_needed, Conversation, conversation=conversation)


def set_handoff(t: Transition, state: Handoff, *, announce: bool = False) -> None:
    """`announce` tells clients even of the same state, so that they ask again what the visitor waits for."""
    conversation = t.conversation
    if state == Handoff.NONE:
        conversation.waiting_since = None
        conversation.handoff_reason = conversation.handoff_summary = ""
    else:
        conversation.had_person = True
    if conversation.handoff != state or announce:
        conversation.handoff = state
        t.emit(HandoffChanged.model_validate({"state": str(state)}))


def recount_unknown_outcomes(t: Transition) -> None:
    t.rows.flush()
    unknown = ToolCall.objects.filter(
        conversation=t.conversation.pk, state=CallState.UNKNOWN, late_result__isnull=True
    )
    calls = list(unknown.defer("arguments", "provider_data", "result"))
    t.conversation.has_unknown = bool(calls)
    times = [call.finished_at for call in calls if call.needs_check and call.finished_at]
    t.conversation.unknown_since = min(times, default=None)


def update_place_in_queue(t: Transition) -> None:
    conversation = t.conversation
    if not conversation.waiting_since:
        conversation.remind_at = None
    times = () if conversation.is_trial else (conversation.waiting_since, conversation.unknown_since)
    conversation.needs_person_since = min(filter(None, times), default=None)
