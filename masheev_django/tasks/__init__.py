"""The tasks that run `@tool(background=True)`. Celery imports each app's `tasks`, and so do other queues."""

from importlib.util import find_spec

if find_spec("celery"):
    from .celery_task import run_call

    __all__ = ["run_call"]
