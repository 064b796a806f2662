"""Runs a call that the broker has delivered to a background worker."""

from contextlib import suppress
from datetime import timedelta

from ...errors import NotFound
from ...models import CallKind, CallState, ToolCall
from ..base.threads import arun_db
from ..state.leases import LEASE, LeaseLost
from ..state.transition import transition
from ..steps.tool_call import ToolCallStep
from .commands import ensure_worker
from .worker import repeat_every


async def run_background_call(call_id: str) -> None:
    """Runs the call unless another delivery has claimed it. Its turn then goes on in this process."""
    unclaimed = ToolCall.objects.filter(
        pk=call_id, kind=CallKind.BACKGROUND, state__in=(CallState.READY, CallState.OFFERED)
    )
    async with ensure_worker() as worker:
        if call := await arun_db(unclaimed.select_related("conversation").first):
            heartbeat = worker.spawn(
                repeat_every(LEASE.total_seconds() / 5, lambda: arun_db(_renew_claim, call))
            )
            try:
                with suppress(LeaseLost, NotFound):
                    await ToolCallStep(worker, call.conversation, call, from_broker=True).run()
            finally:
                heartbeat.cancel()


def _renew_claim(waiting: ToolCall) -> None:
    """Puts off the call's deadline, which serves as its lease, but not beyond its timeout."""
    with transition(waiting.conversation_id) as t:
        call = t.call(waiting.pk)
        if call and call.state == CallState.RUNNING and call.attempts == waiting.attempts + 1:
            assert call.started_at
            call.deadline = t.now + LEASE
            if call.timeout:
                call.deadline = min(call.deadline, call.started_at + timedelta(seconds=call.timeout))
