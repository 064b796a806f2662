"""The Celery task for `@tool(background=True)`. Celery's `autodiscover_tasks()` finds it."""

from contextlib import suppress

from asgiref.sync import async_to_sync
from celery import shared_task

from .engine.background import TASK_NAME
from .engine.call_step import CallStep
from .engine.entry import working
from .engine.leases import LeaseLost
from .engine.threads import in_db
from .errors import NotFound
from .models import CallKind, ToolCall


@shared_task(name=TASK_NAME, ignore_result=True)
def run_call(call_id: str) -> None:
    """Safe to deliver twice: only one delivery can claim the call. The turn then goes on in this worker."""
    async_to_sync(_run)(call_id)


async def _run(call_id: str) -> None:
    waiting = ToolCall.objects.filter(pk=call_id, kind=CallKind.BACKGROUND, finished_at=None)
    async with working() as worker:
        if call := await in_db(waiting.select_related("conversation").first):
            with suppress(LeaseLost, NotFound):
                await CallStep(worker, call.conversation, call, queued=True).run()
