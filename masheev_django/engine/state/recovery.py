"""Applies what time alone does to a conversation: deadlines pass, and leases lapse."""

from datetime import timedelta

from ...conf import limits
from ...models import ApprovalState, CallKind, CallState, ToolCall
from . import leases, outcomes
from .base import Transition
from .calls import abandon_call, announce_call, finish_call, handle_lost_runner, move_call, settle_approval
from .handoff import remind_staff_if_due
from .ordering import hold_calls_behind, release_calls_behind, startable
from .turns import fail_turn, restart_draft
from .waiting.unseen import start_mail_if_due

# A turn that keeps killing the process that runs it must not be passed round for ever.
_MOST_CRASHES = 8
_LOOK_AGAIN_SECONDS = 3


def apply_deadlines(t: Transition) -> None:
    """Handles whatever is overdue. It comes first in every transition, so no sweeper's timing matters."""
    conversation = t.conversation
    if conversation.due_at is None or conversation.due_at > t.now:
        return
    start_mail_if_due(t)
    remind_staff_if_due(t)
    if leases.has_lapsed(t):
        t.log("lease_lapsed", fence=conversation.fence)
        give_up_lease(t)
        if conversation.in_turn:
            t.turn.crash_count += 1
            if t.turn.crash_count > _MOST_CRASHES:
                fail_turn(t, "internal_error")
    for call in t.open_calls:
        if call.deadline and call.deadline <= t.now:
            _pass_deadline(t, call)
    for call in t.open_calls:
        if call.held_until and call.held_until <= t.now:
            call.held_until = None
            if call.state == CallState.READY:
                abandon_call(t, call, outcomes.EARLIER_CALL_RUNS)


def give_up_lease(t: Transition) -> None:
    """Voids the holder's draft and running calls, and frees the lease for another process."""
    for call in t.open_calls:
        if call.kind == CallKind.SERVER and call.state == CallState.RUNNING:
            handle_lost_runner(t, call, outcomes.RUNNER_LOST)
            if not call.is_open and not leases.has_lapsed(t):  # its process is stopping, but still alive
                hold_calls_behind(t, call)
    restart_draft(t)
    leases.release(t)


def record_cancellation(t: Transition, call: ToolCall) -> None:
    """Notes that a call's code was cancelled at its timeout, and so is known to have ended."""
    if call.state == CallState.RUNNING:  # the wall clock, which its deadline goes by, may lag
        _pass_deadline(t, call)
    release_calls_behind(t, call)


def _has_calls_under_way(t: Transition) -> bool:
    calls = t.turn_calls
    in_broker = any(call.kind == CallKind.BACKGROUND and call.state == CallState.OFFERED for call in calls)
    return in_broker or any(call.state == CallState.RUNNING for call in calls) or bool(startable(calls))


def _pass_deadline(t: Transition, call: ToolCall) -> None:
    """Does what is due when a call has stayed too long in its state."""
    match call.state, call.kind:
        case CallState.AWAITING_APPROVAL, _:
            settle_approval(t, call, ApprovalState.EXPIRED)
            finish_call(t, call, CallState.EXPIRED, outcomes.not_run(outcomes.APPROVAL_EXPIRED))
        case CallState.OFFERED, CallKind.CLIENT if _has_calls_under_way(t):
            # Over HTTP a call is handed over only after those, so its page has not had its chance yet.
            call.deadline = t.after(_LOOK_AGAIN_SECONDS)
        case CallState.OFFERED, CallKind.CLIENT if not call.open_to_all:
            call.open_to_all = True
            move_call(t, call, CallState.OFFERED, seconds=call.timeout or limits().tool_timeout)
            announce_call(t, call)
        case CallState.OFFERED, CallKind.CLIENT:
            abandon_call(t, call, outcomes.NO_PAGE)
        case CallState.RUNNING, CallKind.CLIENT if call.held_outcome:  # its code has ended
            abandon_call(t, call, outcomes.PAGE_LOST)
        case CallState.OFFERED, _:
            abandon_call(t, call, outcomes.NO_WORKER)
        case _, CallKind.BACKGROUND:  # silence is the only sign that its worker has died
            handle_lost_runner(t, call, outcomes.TIMED_OUT)
            if not call.is_open and _has_used_its_time(t, call):
                hold_calls_behind(t, call)
        case _:
            abandon_call(t, call, outcomes.TIMED_OUT)
            hold_calls_behind(t, call)


def _has_used_its_time(t: Transition, call: ToolCall) -> bool:
    assert call.started_at
    return call.timeout is not None and call.started_at + timedelta(seconds=call.timeout) <= t.now
