"""The Celery task for `@tool(background=True)`. Celery's `autodiscover_tasks()` finds it."""

from contextlib import suppress

from asgiref.sync import async_to_sync
from celery import shared_task

from .engine.background import TASK_NAME, keep_claim
from .engine.call_step import CallStep
from .engine.entry import working
from .engine.leases import LEASE, LeaseLost
from .engine.threads import DATABASE_DOWN, in_db
from .engine.upkeep import every
from .errors import NotFound
from .models import CallKind, CallState, ToolCall


@shared_task(
    name=TASK_NAME,
    ignore_result=True,
    autoretry_for=DATABASE_DOWN,
    retry_backoff=True,
    max_retries=10,
)
def run_call(call_id: str) -> None:
    """Safe to deliver twice: only one delivery can claim the call. The turn then goes on in this worker."""
    async_to_sync(_run)(call_id)


async def _run(call_id: str) -> None:
    unclaimed = ToolCall.objects.filter(
        pk=call_id, kind=CallKind.BACKGROUND, state__in=(CallState.READY, CallState.OFFERED)
    )
    async with working() as worker:
        if call := await in_db(unclaimed.select_related("conversation").first):
            heartbeat = worker.spawn(every(LEASE.total_seconds() / 5, lambda: in_db(keep_claim, call)))
            try:
                with suppress(LeaseLost, NotFound):
                    await CallStep(worker, call.conversation, call, queued=True).run()
            finally:
                heartbeat.cancel()
