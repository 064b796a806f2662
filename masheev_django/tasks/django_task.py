"""The task for `django.tasks`. Queues store its dotted path, so it must stay where it is."""

from asgiref.sync import async_to_sync
from django.tasks import task

from .. import engine


@task
def run_call(call_id: str) -> None:
    """Safe to deliver twice: only one delivery can claim the call. The turn then goes on in this worker."""
    async_to_sync(engine.run_background_call)(call_id)
