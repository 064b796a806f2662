"""Carries a turn over to the page that a client tool has led to."""

from typing import Any
from uuid import UUID

from ...errors import NotFound, TooLarge
from ...models import CallKind, CallState, Inbox, Session, ToolCall
from ...protocol.client_frames import Page
from ...protocol.http import Arrival
from ...tools import Result
from ..limits import rates
from ..state.base import Transition
from ..state.calls import finish_held_call, move_call
from ..state.transition import transition
from .messages import Receipt
from .page_context import page_parts

_ARRIVAL_SECONDS = 10  # the next page may have no chat, or may be a download


def hold_for_next_page(t: Transition, call: ToolCall, state: CallState, result: Result) -> None:
    """Keeps a call's outcome back, so that the model is asked only once the next page has reported."""
    call.held_outcome = {"state": str(state), "result": result}
    call.deadline = t.after(_ARRIVAL_SECONDS)


def report_arrival(session: Session, conversation_id: UUID, arrival: Arrival) -> Receipt:
    """Gives the rest of the turn to this session. Repeating it, or sending it too late, changes nothing."""
    rates.count_small_action(session.visitor)
    with transition(conversation_id, session) as t:
        call = t.call(arrival.invocation_id)
        if call is None or call.kind != CallKind.CLIENT or not call.attempts:
            raise NotFound("unknown_call", "No page has been handed such a call in this conversation.")
        is_current = t.conversation.in_turn and call.turn_id == t.conversation.turn_id
        if is_current and t.turn.session_id == call.session_id:
            _move_turn(t, session)
        if call.held_outcome:
            finish_held_call(t, call, _page_part(session.inbox, arrival.page))
        return Receipt(conversation_id, call.turn_id)


def _move_turn(t: Transition, session: Session) -> None:
    left, t.turn.session_id = t.turn.session_id, session.pk
    for call in t.turn_calls:
        # A server call that has been shown to an approver keeps the time zone in which it was shown.
        can_move = call.kind == CallKind.CLIENT or (call.state == CallState.READY and not call.asked)
        if can_move and call.session_id == left != session.pk and not call.attempts:
            call.session_id = session.pk
            if call.state == CallState.OFFERED:  # it was checked against the other page's tools
                move_call(t, call, CallState.READY)


def _page_part(inbox: Inbox, page: Page | None) -> dict[str, Any]:
    """Returns what to add to the call's result. Too large a context must not keep the turn waiting."""
    try:
        parts = page_parts(inbox, page)
    except TooLarge:
        assert page
        parts = page_parts(inbox, page.model_copy(update={"context": None}))
    return {"page": parts[0]} if parts else {}
