"""Which worker, if any, takes up the work that a transition leaves to do."""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .worker import Worker

serving: "Worker | None" = None  # this process's own, once it serves requests
temporary: "ContextVar[Worker | None]" = ContextVar("masheev_worker", default=None)


def worker() -> "Worker | None":
    return temporary.get() or serving
