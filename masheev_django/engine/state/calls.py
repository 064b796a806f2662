"""Moves a call between states. Its approval, when it has one, moves with it."""

import json
from typing import Any, NamedTuple

from ... import signals
from ...conf import exceeds, limits
from ...models import Approval, ApprovalState, Approver, CallState, ToolCall
from ...protocol.server_frames import ActionDone, ActionUpdate, ApprovalDecided, ApprovalRequest
from ...tools import Result, model_text
from ..base import compiled_sql
from . import outcomes, serializers
from .base import Transition
from .handoff import recount_unknown_outcomes
from .ordering import release_calls_behind
from .waiting.unseen import await_reading

_MOST_ATTEMPTS = 3


def move_call(t: Transition, call: ToolCall, state: CallState, *, seconds: float | None = None) -> None:
    """Puts an open call in another open state, which it must leave within `seconds`."""
    call.state, call.deadline = state, t.after(seconds)
    t.calls_moved = True
    if state == CallState.READY:
        call.round += 1
    elif state == CallState.RUNNING:
        call.started_at = t.now
        call.attempts += 1


def announce_call(t: Transition, call: ToolCall, *, exchange_cookies: bool | None = None) -> None:
    """Tells clients the call's open state."""
    update = {"invocation_id": call.pk, "tool_name": call.name, "state": str(call.state)}
    t.emit(ActionUpdate.model_validate(update | {"exchange_cookies": exchange_cookies}))


def finish_call(t: Transition, call: ToolCall, state: CallState, result: Result, voided: str = "") -> None:
    """`voided` records on the call's approvals why they could not be acted on."""
    call.state, call.result, call.finished_at, call.deadline = state, result, t.now, None
    t.calls_moved = True
    t.conversation.has_failure |= state == CallState.FAILED
    t.conversation.has_unknown |= state == CallState.UNKNOWN
    if call.needs_check:
        t.conversation.unknown_since = t.conversation.unknown_since or t.now
    t.emit(ActionDone(invocation_id=call.pk, tool_name=call.name, **serializers.shown(call)))
    t.log("tool_finished", call=call.pk, tool=call.name, state=state, duration_ms=call.duration_ms)
    t.signal(signals.tool_finished, ToolCall, call=call)
    _pass_outcome_to_approvals(t, call, voided)
    if call.detached:
        waited = "awaited staff" if call.asked == Approver.STAFF else "was still open"
        words = f"Your call to {call.name}, which {waited}, is settled. Tell the user its result."
        t.store_notice(words, _account_of(call, result), queued=True, session_id=call.session_id)


def _pass_outcome_to_approvals(t: Transition, call: ToolCall, voided: str = "") -> None:
    """Follows the outcome's event, which a visitor who left while waiting for staff must hear of."""
    if not call.asked:
        return
    t.rows.flush()
    for pk, approver, state in compiled_sql.values(Approval, ("id", "approver", "state"), call=call.pk):
        compiled_sql.update(Approval, pk, {"outcome": call.outcome, "voided": voided})
        if approver == Approver.STAFF and state in (ApprovalState.APPROVED, ApprovalState.EXPIRED):
            await_reading(t, t.conversation.seq - 1)


def _account_of(call: ToolCall, result: Result) -> str:
    return f"Arguments: {json.dumps(call.arguments, ensure_ascii=False)}\nResult: {model_text(result)}"


def record_result(t: Transition, call: ToolCall, result: Result) -> None:
    """Stores what a claimed call reported. A late report is kept beside the outcome, and starts nothing."""
    if call.state == CallState.RUNNING:
        finish_call(t, call, CallState.SUCCEEDED if result["success"] else CallState.FAILED, result)
    elif call.state == CallState.UNKNOWN and call.late_result is None:
        call.late_result = result
        release_calls_behind(t, call)
        _correct_unknown_outcome(t, call)


def _correct_unknown_outcome(t: Transition, call: ToolCall) -> None:
    """Gives a late result to everyone who was told that the outcome is unknown."""
    t.conversation.has_failure |= call.outcome == CallState.FAILED
    recount_unknown_outcomes(t)
    t.emit(ActionDone(invocation_id=call.pk, tool_name=call.name, **serializers.shown(call)))
    _pass_outcome_to_approvals(t, call)
    t.log("tool_reported_late", call=call.pk, tool=call.name, state=call.outcome)


def finish_held_call(t: Transition, call: ToolCall, additions: dict[str, Any]) -> None:
    """Closes a call as it reported before its page changed."""
    held, call.held_outcome = call.held_outcome, None
    assert held
    finish_call(t, call, CallState(held["state"]), held["result"] | additions)


def abandon_call(t: Transition, call: ToolCall, reason: str, voided: str = "") -> None:
    """Closes an open call. One that was claimed may have acted, so its outcome is unknown."""
    if call.held_outcome:
        finish_held_call(t, call, {"page": None})
        return
    if call.state == CallState.AWAITING_APPROVAL:
        settle_approval(t, call, ApprovalState.CANCELLED)
    if call.attempts:
        finish_call(t, call, CallState.UNKNOWN, outcomes.unknown(reason))
    else:
        finish_call(t, call, CallState.CANCELLED, outcomes.not_run(reason), voided)


def refuse_call(t: Transition, call: ToolCall, result: Result, voided: str = "") -> None:
    """Closes a call that may not run."""
    if call.attempts:  # an earlier attempt may have acted
        finish_call(t, call, CallState.UNKNOWN, outcomes.unknown(outcomes.RUNNER_LOST))
    else:
        finish_call(t, call, CallState.CANCELLED if voided else CallState.FAILED, result, voided)


def handle_lost_runner(t: Transition, call: ToolCall, reason: str) -> None:
    """Runs an idempotent call again, and marks any other as unknown."""
    if call.idempotent and call.attempts < _MOST_ATTEMPTS:
        move_call(t, call, CallState.READY)
    else:
        abandon_call(t, call, reason)


def granted_approvals(call: ToolCall) -> dict[str, Approval]:
    """Returns the approvals that the call has been given, by approver."""
    if not call.asked:
        return {}
    approved = compiled_sql.select(Approval, call=call.pk, state=ApprovalState.APPROVED)
    return {approval.approver: approval for approval in approved}


class ApprovalNeeded(NamedTuple):
    """Who must approve a call, and what they are shown."""

    approver: Approver
    sentence: str
    arguments: dict[str, Any]  # as the tool reads them
    permission: str  # that staff need for it
    fingerprint: str  # of the tool
    language: str


def request_approval(t: Transition, call: ToolCall, ask: ApprovalNeeded) -> None:
    """Pauses a call until it is decided or expires."""
    approver = ask.approver
    staff = approver == Approver.STAFF
    if staff and _has_too_many_requests(t):
        finish_call(t, call, CallState.FAILED, outcomes.not_run(outcomes.TOO_MANY_REQUESTS))
        return
    seconds = limits().staff_approval_seconds if staff else limits().approval_seconds
    move_call(t, call, CallState.AWAITING_APPROVAL, seconds=seconds)
    call.asked = approver
    approval = Approval(
        inbox_id=call.inbox_id,
        conversation_id=call.conversation_id,
        call_id=call.pk,
        visitor=t.conversation.visitor,
        user_id=t.conversation.user_id,
        tool_name=call.name,
        arguments=ask.arguments,
        sentence=ask.sentence,
        language=ask.language,
        fingerprint=ask.fingerprint,
        approver=approver,
        permission=ask.permission if staff else "",
        created_at=t.now,
        expires_at=call.deadline,
    )
    t.add_approval(call, approval)
    t.emit(ApprovalRequest(**serializers.approval_fields(approval)))
    t.log("approval_requested", approval=approval.pk, tool=call.name, approver=approver)
    t.signal(signals.approval_requested, Approval, approval=approval)


def _has_too_many_requests(t: Transition) -> bool:
    """Tells whether this visitor is at their limit, which keeps one from burying the staff's queue."""
    waiting = {"visitor": t.conversation.visitor, "approver": Approver.STAFF, "state": ApprovalState.PENDING}
    return exceeds(Approval.objects.filter(**waiting).count() + 1, limits().staff_approvals_per_visitor)


def settle_approval(
    t: Transition, call: ToolCall, state: ApprovalState, by: Any = None, reason: str = ""
) -> None:
    """Closes the call's pending approval. The caller then moves the call."""
    approval = t.pending_approval(call)
    approval.state, approval.decided_at, approval.reason = state, t.now, reason
    if by is not None:
        approval.decided_by_id, approval.decided_by_name = by.pk, by.get_username()[:255]
    decided = {
        "approval_id": approval.pk,
        "approved": state == ApprovalState.APPROVED,
        "state": str(state),
        "reason": reason or None,
    }
    t.emit(ApprovalDecided.model_validate(decided))
    t.log("approval_decided", approval=approval.pk, tool=call.name, state=state, by=approval.decided_by_id)
    t.signal(signals.approval_decided, Approval, approval=approval)
