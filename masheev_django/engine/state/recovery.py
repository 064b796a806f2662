"""What time alone does to a conversation: deadlines pass, and leases lapse."""

from ...conf import limits
from ...models import ApprovalState, CallKind, CallState, ToolCall
from . import leases, outcomes
from .base import Transition
from .calls import abandon_call, announce_call, finish_call, handle_lost_runner, move_call, settle_approval
from .turns import fail_turn, restart_draft

# A turn that keeps killing the process that runs it must not be passed round for ever.
_MOST_CRASHES = 8
_LOOK_AGAIN_SECONDS = 3


def apply_deadlines(t: Transition) -> None:
    """Comes first in every transition, so that nothing depends on when a sweeper happens to look."""
    conversation = t.conversation
    if conversation.due_at is None or conversation.due_at > t.now:
        return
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


def give_up_lease(t: Transition) -> None:
    for call in t.open_calls:
        if call.kind == CallKind.SERVER and call.state == CallState.RUNNING:
            handle_lost_runner(t, call, outcomes.RUNNER_LOST)
    restart_draft(t)
    leases.release(t)


def _is_under_way(call: ToolCall) -> bool:
    in_broker = call.kind == CallKind.BACKGROUND and call.state == CallState.OFFERED
    return in_broker or call.state in (CallState.READY, CallState.RUNNING)


def _pass_deadline(t: Transition, call: ToolCall) -> None:
    match call.state, call.kind:
        case CallState.AWAITING_APPROVAL, _:
            settle_approval(t, call, ApprovalState.EXPIRED)
            finish_call(t, call, CallState.EXPIRED, outcomes.not_run(outcomes.APPROVAL_EXPIRED))
        case CallState.OFFERED, CallKind.CLIENT if any(map(_is_under_way, t.turn_calls)):
            # Over HTTP a call is handed over only after those, so its page has not had its chance yet.
            call.deadline = t.after(_LOOK_AGAIN_SECONDS)
        case CallState.OFFERED, CallKind.CLIENT if not call.open_to_all:
            call.open_to_all = True
            move_call(t, call, CallState.OFFERED, seconds=call.timeout or limits().tool_timeout)
            announce_call(t, call)
        case CallState.OFFERED, CallKind.CLIENT:
            abandon_call(t, call, outcomes.NO_PAGE)
        case CallState.OFFERED, _:
            abandon_call(t, call, outcomes.NO_WORKER)
        case _, CallKind.BACKGROUND:  # silence is the only sign that its worker has died
            handle_lost_runner(t, call, outcomes.TIMED_OUT)
        case _:
            abandon_call(t, call, outcomes.TIMED_OUT)
