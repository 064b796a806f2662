"""Finds the worker that takes up the work which a transition leaves to do."""

import asyncio
from contextvars import ContextVar
from typing import Protocol
from uuid import UUID

from .hub import Commit


class LeaseHolder(Protocol):
    """What the layers below `runtime` know of its `Worker`."""

    id: UUID
    accepting: bool
    loop: asyncio.AbstractEventLoop

    def is_running(self, conversation_id: UUID) -> bool: ...

    def on_commit(self, commit: Commit) -> None: ...


serving: LeaseHolder | None = None  # this process's own, once it serves requests
temporary: ContextVar[LeaseHolder | None] = ContextVar("masheev_worker", default=None)


def get() -> LeaseHolder | None:
    """Returns the caller's temporary worker, or else the process's own."""
    return temporary.get() or serving


def is_serving() -> bool:
    return serving is not None and not serving.loop.is_closed()


def serving_loop() -> asyncio.AbstractEventLoop:
    assert serving
    return serving.loop
