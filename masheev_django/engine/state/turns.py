"""Starts, pauses and ends turns, and holds the error messages that visitors see for a failed one."""

from typing import Any
from uuid import uuid4

from django.utils import translation
from django.utils.translation import gettext_lazy as _

from ... import signals
from ...errors import MasheevError
from ...models import (
    Approver,
    CallState,
    Conversation,
    Handoff,
    Message,
    MessageState,
    Role,
    Status,
    ToolCall,
    Turn,
)
from ...models.turn import UNDER_WAY
from ...protocol.server_frames import MessageDiscarded, TurnReached, TurnRunning
from ...protocol.shapes import Problem
from ..base.hub import Draft, hub
from . import leases, outcomes, serializers
from .base import Transition
from .calls import abandon_call

_COULD_NOT_ANSWER = _("The assistant could not answer. Please try again.")
_PROBLEMS = {
    "model_unavailable": _("The assistant is unavailable right now. Please try again."),
    "model_busy": _("The assistant is busy right now. Please try again in a moment."),
    "model_not_configured": _("The assistant is not set up correctly. The site's log says why."),
    "filtered": _("The assistant declined to answer that."),
    "tool_limit": _("The assistant reached its limit of actions for one message, and stopped."),
    "invalid_output": _("The assistant's answer did not match the requested format."),
}


def start_turn(t: Transition, message: Message) -> None:
    """Moves a queued message into the history, and starts the work on it."""
    conversation = t.conversation
    turn = Turn(
        id=message.pk,
        conversation_id=conversation.pk,
        position=conversation.length,
        session_id=message.session_id,
        options=message.turn_options or {},
        created_at=t.now,
    )
    t.append_to_history(message)
    conversation.turn_id = message.turn_id = turn.pk
    t.loaded_turn = t.rows.add(turn)
    t.reply = message.turn_options = None
    if conversation.handoff == Handoff.NONE:
        run_turn(t)
    else:
        end_turn(t, Status.DONE)


def run_turn(t: Transition) -> None:
    """Marks the turn as running, unless it is."""
    if t.conversation.status != Status.RUNNING:
        _set_status(t, Status.RUNNING)
        t.emit(TurnRunning(turn_id=t.turn.pk))


def request_model_call(t: Transition) -> None:
    """Opens a draft, which tells the worker that holds the lease to call the model."""
    t.conversation.draft_id = uuid4()
    run_turn(t)


def pause_turn(t: Transition, status: Status) -> None:
    """Marks the turn as waiting for a page or an approval, and tells whoever must act."""
    conversation = t.conversation
    if conversation.status == status and not t.calls_moved:
        return
    _set_status(t, status)
    handed_over = next(filter(serializers.in_page, t.turn_calls), None)
    if handed_over:
        frame = _turn_frame(t, pending_action=serializers.pending_action(handed_over))
        t.emit(frame, session_id=handed_over.session_id)
    elif status == Status.APPROVAL_REQUIRED:
        t.emit(_turn_frame(t))


def end_turn(t: Transition, status: Status, *, announce: bool = True, error: Problem | None = None) -> None:
    """Gives the turn its final status, and tells clients, the log and signal receivers."""
    conversation = t.conversation
    _set_status(t, status, error)
    conversation.draft_id, conversation.draft = None, ""
    frame = _turn_frame(t)
    if announce:
        t.emit(frame, ends_turn=conversation.turn_id)
    t.log("turn_finished", status=status, error=frame.error and frame.error.code)
    t.signal(signals.turn_finished, Conversation, conversation=conversation, turn=frame)


def fail_turn(t: Transition, cause: MasheevError | str) -> None:
    """Ends the turn in `error`, given a refusal or a code. What was written and done so far stays."""
    if isinstance(cause, str):
        cause = MasheevError(cause, _PROBLEMS.get(cause, _COULD_NOT_ANSWER))
    with translation.override(t.turn.options.get("language") or translation.get_language()):
        problem = Problem.of(cause)
    _keep_draft(t, MessageState.INCOMPLETE)
    for call in t.turn_calls:
        abandon_call(t, call, outcomes.TURN_FAILED)
    t.conversation.has_failure = True
    end_turn(t, Status.ERROR, error=problem)


def stop_turn(t: Transition, reason: str, *, keep_calls: bool = False) -> None:
    """Ends the turn as stopped, keeping its text so far and closing its open calls.

    With `keep_calls`, those that have started or were put up for approval go on without the turn.
    """
    if not t.conversation.in_turn:
        return
    _keep_draft(t, MessageState.STOPPED)
    for call in t.turn_calls:
        if keep_calls and (call.asked or call.attempts):
            call.detached = True
        else:
            abandon_call(t, call, reason)
    end_turn(t, Status.STOPPED)
    # Its holder may be dead, and the next turn should not have to wait to find that out.
    leases.release_unless_tools_run(t)


def awaits_staff(call: ToolCall) -> bool:
    return call.state == CallState.AWAITING_APPROVAL and call.asked == Approver.STAFF


def store_reply(t: Transition, text: str, **fields: Any) -> Message:
    """Turns the draft into a message."""
    conversation = t.conversation
    t.reply = t.store_message(
        Role.ASSISTANT, text, id=conversation.draft_id, turn_id=conversation.turn_id, **fields
    )
    t.turn.reply_id, conversation.draft_id, conversation.draft = t.reply.pk, None, ""
    return t.reply


def restart_draft(t: Transition) -> None:
    """Voids the text so far, so that a second attempt doubles none of it."""
    conversation = t.conversation
    if conversation.draft_id:
        t.emit(MessageDiscarded(message_id=conversation.draft_id))
        conversation.draft_id, conversation.draft = uuid4(), ""


def _set_status(t: Transition, status: Status, error: Problem | None = None) -> None:
    t.conversation.status = t.turn.status = status
    t.turn.finished_at = None if status in UNDER_WAY else t.now
    t.turn.error = error and error.wire()


def _keep_draft(t: Transition, state: MessageState) -> None:
    conversation = t.conversation
    if conversation.draft_id:
        text = hub.fullest_text(conversation.pk, Draft(conversation.draft_id, conversation.draft))
        if text.strip():
            store_reply(t, text, state=state)
        else:
            # Another process may have streamed text that it had not stored yet.
            t.emit(MessageDiscarded(message_id=conversation.draft_id))


def _turn_frame(t: Transition, **extra: Any) -> TurnReached:
    if t.calls_moved:
        t.rows.flush()
    return TurnReached(**serializers.turn_fields(t.turn, t.reply), **extra)
