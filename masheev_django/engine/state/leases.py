"""Decides which process runs a conversation."""

from datetime import timedelta

from ...models import CallKind, CallState
from ..base import current_worker
from .base import Transition
from .ordering import startable

LEASE = timedelta(seconds=15)


class LeaseLost(Exception):
    """The work that this runner was doing is no longer its to do."""


def check_fence(t: Transition, fence: int) -> None:
    """Raises `LeaseLost` if the lease has changed hands since it had this number."""
    if t.conversation.fence != fence or t.conversation.lease_owner is None:
        raise LeaseLost


def tools_run(t: Transition) -> bool:
    return any(call.kind == CallKind.SERVER and call.state == CallState.RUNNING for call in t.open_calls)


def has_lapsed(t: Transition) -> bool:
    """Tells whether the lease has run out. Ours is only late if we are still at work, as after an outage."""
    until = t.conversation.lease_until
    return until is not None and until <= t.now and not _is_running_here(t)


def _is_running_here(t: Transition) -> bool:
    """Tells whether this worker holds the lease and has not dropped the work, which must lapse."""
    worker, conversation = current_worker.get(), t.conversation
    return worker is not None and worker.id == conversation.lease_owner and worker.is_running(conversation.pk)


def release(t: Transition) -> None:
    t.conversation.lease_owner = t.conversation.lease_until = None


def release_unless_tools_run(t: Transition) -> None:
    if not tools_run(t):
        release(t)


def update_lease(t: Transition) -> None:
    """Takes, renews or releases the lease to suit the work that is left, and says when to look again."""
    conversation = t.conversation
    worker = current_worker.get()
    calls = t.open_calls
    has_work = bool(conversation.draft_id) or tools_run(t) or bool(startable(calls))
    if not has_work:
        release(t)
    elif worker and conversation.lease_owner is None and worker.accepting:
        conversation.lease_owner = worker.id
        conversation.fence += 1
        t.took_lease = True
    if t.took_lease or _is_running_here(t):
        conversation.lease_until = t.now + LEASE

    deadlines = [time for call in calls for time in (call.deadline, call.held_until) if time]
    deadlines += filter(None, (conversation.mail_due_at, conversation.remind_at))
    if has_work:
        deadlines.append(conversation.lease_until or t.now)
    conversation.due_at = min(deadlines, default=None)
