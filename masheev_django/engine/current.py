"""Which worker, if any, takes up the work that a transition leaves to do."""

import sys
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .worker import Worker

serving: "Worker | None" = None  # this process's own, once it serves requests
temporary: "ContextVar[Worker | None]" = ContextVar("masheev_worker", default=None)


def is_serving() -> bool:
    return serving is not None and not serving.loop.is_closed()


def under_test() -> bool:
    """Whether Django's or pytest's runner is at work. Nothing of ours may outlive a test's database."""
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    return hasattr(state, "saved_data")


def worker() -> "Worker | None":
    return temporary.get() or serving
