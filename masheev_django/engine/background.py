"""Sends calls to the project's Celery, and shows that the worker which runs one is alive."""

import logging
from datetime import timedelta

from ..models import CallState, ToolCall
from .leases import LEASE
from .locking import transition

logger = logging.getLogger("masheev.tools")

TASK_NAME = "masheev.run_call"


def celery_problem() -> str | None:
    try:
        from celery import current_app
    except ImportError:
        return "Install masheev-django[celery] and run a worker, or remove background=True."
    # Celery makes the project's app the default of every thread. Without one it invents this.
    if current_app.main == "default" and not current_app.conf.broker_url:
        return "Make a Celery app, and import it in the project's __init__.py, as Celery's Django guide does."
    return None


def runs_in_place() -> bool:
    """`send_task` ignores `task_always_eager`, which sites set where they have no worker."""
    if celery_problem():
        return False
    from celery import current_app

    return bool(current_app.conf.task_always_eager)


def enqueue(call: ToolCall) -> bool:
    about = {"call": str(call.pk)}
    if problem := celery_problem():
        logger.error("The call to %s needs Celery. %s", call.name, problem, extra=about)
        return False
    from celery import current_app

    try:
        current_app.send_task(TASK_NAME, [str(call.pk)], ignore_result=True)
    except Exception as error:
        logger.error("The call to %s could not be sent to Celery: %r", call.name, error, extra=about)
        return False
    return True


def keep_claim(waiting: ToolCall) -> None:
    """A background call's deadline is its lease, and is put off like one until its timeout."""
    with transition(waiting.conversation_id) as t:
        call = t.call(waiting.pk)
        if call and call.state == CallState.RUNNING and call.attempts == waiting.attempts + 1:
            assert call.started_at
            call.deadline = t.now + LEASE
            if call.timeout:
                call.deadline = min(call.deadline, call.started_at + timedelta(seconds=call.timeout))
