"""Sends background calls to the project's task queue: Celery if it has an app, or else `django.tasks`."""

import logging
from importlib.util import find_spec
from typing import Protocol

from django.conf import global_settings, settings
from django.utils.module_loading import import_string

from ...models import ToolCall

logger = logging.getLogger("masheev.tools")

TASK_NAME = "masheev.run_call"
_DJANGO_TASK = "masheev_django.tasks.django_task.run_call"


class _Queue(Protocol):
    name: str

    def problem(self) -> str | None:
        """Says how to set it up, unless the project has."""

    def runs_eagerly(self) -> bool:
        """Whether the project has it run tasks in place, as sites do where they have no worker."""

    def enqueue(self, call_id: str) -> None: ...


class _Celery:
    name = "Celery"

    def problem(self) -> str | None:
        try:
            from celery import current_app
        except ImportError:
            return "Install masheev-django[celery] and run a worker."
        # Celery makes the project's app the default of every thread. Without one it invents this.
        if current_app.main == "default" and not current_app.conf.broker_url:
            return "Make a Celery app, and import it in the project's __init__.py, as Celery's guide does."
        return None

    def runs_eagerly(self) -> bool:
        from celery import current_app

        return bool(current_app.conf.task_always_eager)  # which `send_task` ignores

    def enqueue(self, call_id: str) -> None:
        from celery import current_app

        current_app.send_task(TASK_NAME, [call_id], ignore_result=True)


class _DjangoTasks:
    name = "django.tasks"

    def problem(self) -> str | None:
        if not find_spec("django.tasks"):
            return "Or use django.tasks, which needs Django 6."
        # Django's default runs tasks in place, which a site that asks for the background has not chosen.
        if vars(global_settings)["TASKS"] is settings.TASKS or "default" not in settings.TASKS:
            return 'Or give TASKS a "default" backend, and run its worker.'
        return None

    def runs_eagerly(self) -> bool:
        from django.tasks import task_backends
        from django.tasks.backends.immediate import ImmediateBackend

        return isinstance(task_backends["default"], ImmediateBackend)

    def enqueue(self, call_id: str) -> None:
        import_string(_DJANGO_TASK).enqueue(call_id)


_QUEUES: tuple[_Queue, ...] = (_Celery(), _DjangoTasks())


def _queue() -> _Queue | None:
    return next((queue for queue in _QUEUES if not queue.problem()), None)


def task_queue_problem() -> str | None:
    """Says how to set up a task queue, unless the project has one."""
    return None if _queue() else " ".join(queue.problem() or "" for queue in _QUEUES)


def runs_eagerly() -> bool:
    return (queue := _queue()) is not None and queue.runs_eagerly()


def enqueue(call: ToolCall) -> bool:
    """Says whether the queue took the call."""
    about = {"call": str(call.pk)}
    if (queue := _queue()) is None:
        logger.error("The call to %s needs a task queue. %s", call.name, task_queue_problem(), extra=about)
        return False
    try:
        queue.enqueue(str(call.pk))
    except Exception as error:
        logger.error("The call to %s could not be sent to %s: %r", call.name, queue.name, error, extra=about)
        return False
    return True
