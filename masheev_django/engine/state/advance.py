"""Decides what a conversation does next. Every transition ends here, so no input is ever overlooked."""

from ...models import CallKind, CallState, Role, Status, ToolCall
from . import leases, outcomes
from .base import Transition
from .calls import abandon_call
from .handoff import update_place_in_queue
from .ordering import behind_a_page
from .turns import awaits_staff, end_turn, pause_turn, request_model_call, run_turn, start_turn


def advance(t: Transition) -> None:
    """Continues, pauses or ends the turn, starts the next queued one, and updates the lease."""
    conversation = t.conversation
    if conversation.in_turn:
        _continue_turn(t)
    while not conversation.in_turn and t.queue:
        start_turn(t, t.queue.pop(0))
        if conversation.in_turn:
            _continue_turn(t)
    conversation.queued_message_count = len(t.queue)
    conversation.open_call_count = len(t.open_calls)
    update_place_in_queue(t)
    leases.update_lease(t)


def _continue_turn(t: Transition) -> None:
    conversation = t.conversation
    if t.turn_calls and any(message.role == Role.USER for message in t.queue):
        _supersede(t)
    calls = t.turn_calls
    if conversation.draft_id or len(_waiting_on_someone(t)) < len(calls):
        run_turn(t)
    elif any(call.state in (CallState.OFFERED, CallState.RUNNING) for call in calls):
        pause_turn(t, Status.CLIENT_TOOL_CALL)
    elif calls:
        pause_turn(t, Status.APPROVAL_REQUIRED)
    elif t.turn.superseded:
        # A client that has just sent a message takes the next `turn` frame for the answer to it.
        end_turn(t, Status.STOPPED, announce=not t.queue)
    else:
        request_model_call(t)


def _waiting_on_someone(t: Transition) -> list[ToolCall]:
    """Returns the turn's calls that only a page or an approver can move on."""
    calls = t.turn_calls
    behind = {call.pk for call in behind_a_page(calls)}
    return [call for call in calls if _waits_on_someone(call) or call.pk in behind]


def _waits_on_someone(call: ToolCall) -> bool:
    if call.kind == CallKind.CLIENT:
        return call.state != CallState.READY
    return call.state == CallState.AWAITING_APPROVAL


def _supersede(t: Transition) -> None:
    """Cancels what waits on the visitor, so that a newer message waits only for the server's own work."""
    for call in _waiting_on_someone(t):
        t.turn.superseded = True
        if awaits_staff(call):
            call.detached = True
        elif not (call.state == CallState.READY and call.asked):  # an approved one keeps its turn
            abandon_call(t, call, outcomes.SUPERSEDED)
