"""Hands calls to the page or program that runs them, and takes their answers."""

from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from typing import cast
from uuid import UUID

from django.db.models import Q

from ...errors import Conflict, Forbidden, NotFound
from ...models import CallKind, CallState, Session, ToolCall, Voided
from ...protocol.client_frames import ActionResult
from ...protocol.server_frames import ActionInvoke, ActionProgress
from ...text import storable
from ...tools import Result, ToolContext, client_result
from ...tools.json_values import json_size
from ..base import identity
from ..base.threads import DATABASE_DOWN
from ..limits import rates, storage
from ..state import outcomes
from ..state.base import Transition
from ..state.calls import abandon_call, granted_approvals, move_call, record_result
from ..state.transition import transition
from ..toolsets.available import AvailableTools, ResolvedTool
from .approvals import has_changed
from .arrivals import hold_for_next_page
from .messages import Receipt

_PROGRESS_CHARS = 500


def is_offered_to(session: Session, call: ToolCall) -> bool:
    offered = call.kind == CallKind.CLIENT and call.state == CallState.OFFERED
    return offered and (call.session_id == session.pk or call.open_to_all)


def claim_client_calls(session_id: UUID, conversation_id: UUID, *, one_at_a_time: bool = False) -> None:
    """Claims the calls that are offered to a session. A door does this just before delivering them."""
    session = identity.reauthenticate(session_id)
    with transition(conversation_id, session) as t:
        for call in t.open_calls:
            if one_at_a_time and any(
                c.state == CallState.RUNNING and _claimed_by(session, c) for c in t.open_calls
            ):
                break
            if is_offered_to(session, call):
                _claim(t, session, call)


def _claim(t: Transition, session: Session, call: ToolCall) -> None:
    spoke = call.session_id == session.pk
    ctx = identity.tool_context(session, t.conversation, revoked=False)
    tools = AvailableTools(session, t.turn.options if spoke else {})
    resolved = tools.find_on_client(call.name, ctx)
    granted = granted_approvals(call)
    if resolved is None or resolved.tool.is_page_tool != bool(call.page_tool):
        if spoke:
            abandon_call(t, call, outcomes.NOT_AVAILABLE)
    elif has_changed(resolved.tool, granted.values()):
        if spoke:  # or else a page that has the approved version may yet come
            abandon_call(t, call, outcomes.OF_VOIDED[Voided.CHANGED], Voided.CHANGED)
    elif _must_be_checked_again(resolved, ctx, call, granted, spoke=spoke):
        # This page's tool, or the operator since, wants an approval that nobody has been asked for.
        call.session_id, call.open_to_all = session.pk, False
        move_call(t, call, CallState.READY)
    else:
        call.session_id = session.pk
        if not call.detached:
            t.turn.session_id = session.pk
        move_call(t, call, CallState.RUNNING, seconds=resolved.timeout)
        t.emit(
            ActionInvoke(
                invocation_id=call.pk, tool_name=call.name, args=call.arguments, page_tool=call.page_tool
            ),
            session_id=session.pk,
        )


def _must_be_checked_again(
    resolved: ResolvedTool, ctx: ToolContext, call: ToolCall, granted: Container[str], *, spoke: bool
) -> bool:
    if resolved.tool.conditional:  # its rule runs the site's code, and has been asked for the page that spoke
        return not spoke or bool(resolved.next_approver(None, granted))
    return bool(resolved.next_approver(resolved.tool.approver(ctx, call.arguments), granted))


def answer_call(session: Session, conversation_id: UUID, answer: ActionResult) -> Receipt:
    """Stores the result of a call that this session claimed. Sending the same one again is harmless."""
    result = client_result(answer.result, session.visit.get("time_zone", ""))
    size = 0
    with transition(conversation_id, session) as t:
        call = _own_call(t, session, answer.invocation_id)
        receipt = Receipt(conversation_id, call.turn_id, repeated=not call.is_open)
        reported = _reported(call)
        holds = answer.navigating and call.is_open
        if answer.interrupted:
            if holds and not call.held_outcome:
                hold_for_next_page(t, call, CallState.UNKNOWN, outcomes.unknown(outcomes.PAGE_LOST))
            elif call.is_open and not call.held_outcome:
                abandon_call(t, call, outcomes.PAGE_LOST)
        elif reported is None:
            size = json_size(result)
            if storage.RESULTS.count(session, size):
                result, size = storage.cut_short(result), 0
            if holds or call.held_outcome:
                state = CallState.SUCCEEDED if result["success"] else CallState.FAILED
                hold_for_next_page(t, call, state, result)
            else:
                record_result(t, call, result)
        elif reported not in (result, storage.cut_short(result)):
            raise Conflict("already_answered", "This call already has a different result.")
    with suppress(*DATABASE_DOWN):  # it is stored, so its sender must not hear otherwise
        storage.RESULTS.record_stored(session, size)
    return receipt


def _reported(call: ToolCall) -> Result | None:
    """Returns the result that the call's page has sent, if it has."""
    if held := call.held_outcome:
        return None if held["state"] == CallState.UNKNOWN else cast(Result, held["result"])
    result = call.late_result if call.state == CallState.UNKNOWN else call.result
    return cast(Result, {name: part for name, part in result.items() if name != "page"}) if result else None


def abandon_unread_answers(
    session: Session, conversation_id: UUID | None, source: str | bytes | None = None
) -> None:
    """Ends the session's calls that a frame or body, which was too large to read, may have answered.

    Those are the ones whose id is in `source`, or all of them if none of it was received.
    """
    claimants = Q(session_id=session.pk)
    if session.shared_by_key:  # which has one such session for each address
        shared = {"api_key": session.api_key_id, "context_key": session.context_key, "shared_by_key": True}
        claimants = Q(session_id__in=Session.objects.filter(**shared).values("pk"))
    running = ToolCall.objects.filter(
        claimants, finished_at=None, kind=CallKind.CLIENT, state=CallState.RUNNING
    )
    if conversation_id:
        running = running.filter(conversation=conversation_id)
    found: defaultdict[UUID, set[UUID]] = defaultdict(set)
    for call_id, its_conversation_id in running.values_list("pk", "conversation"):
        if source is None or _names(source, call_id):
            found[its_conversation_id].add(call_id)
    for its_conversation_id, call_ids in found.items():
        with transition(its_conversation_id, session) as t:
            for call in t.open_calls:
                if call.pk in call_ids:
                    abandon_call(t, call, outcomes.ANSWER_TOO_LARGE)


def _names(source: str | bytes, call_id: UUID) -> bool:
    return str(call_id) in source if isinstance(source, str) else str(call_id).encode() in source


def report_progress(session: Session, conversation_id: UUID, call_id: UUID, message: str) -> None:
    rates.count_small_action(session.visitor)
    with transition(conversation_id, session) as t:
        emit_progress(t, _own_call(t, session, call_id), message)


def emit_progress(t: Transition, call: ToolCall, message: str) -> None:
    if call.state == CallState.RUNNING:
        t.emit(ActionProgress(invocation_id=call.pk, message=storable(message[:_PROGRESS_CHARS])))


def _claimed_by(session: Session, call: ToolCall) -> bool:
    return call.kind == CallKind.CLIENT and call.attempts > 0 and call.session_id == session.pk


def _own_call(t: Transition, session: Session, call_id: UUID) -> ToolCall:
    call = t.call(call_id)
    if call is None:
        raise NotFound("unknown_call", "There is no such call in this conversation.")
    if not _claimed_by(session, call):
        raise Forbidden("not_your_call", "This call was not handed to this session.")
    return call
