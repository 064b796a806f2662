"""The task for Celery."""

from asgiref.sync import async_to_sync
from celery import shared_task

from .. import engine


@shared_task(
    name=engine.TASK_NAME,
    ignore_result=True,
    autoretry_for=engine.DATABASE_DOWN,
    retry_backoff=True,
    max_retries=10,
)
def run_call(call_id: str) -> None:
    """Safe to deliver twice: only one delivery can claim the call. The turn then goes on in this worker."""
    async_to_sync(engine.run_background_call)(call_id)
