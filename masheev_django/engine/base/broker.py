"""Sends calls to the project's Celery, and shows that the worker which runs one is alive."""

import logging

from ...models import ToolCall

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


def runs_eagerly() -> bool:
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
