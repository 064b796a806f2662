"""Runs the engine's functions for a door, and makes sure that a worker takes up what they start.

A serving process has a worker. Anywhere else, such as a shell, a test or Celery, the caller becomes one
until the conversation ends or pauses.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import ParamSpec, TypeVar

from asgiref.sync import async_to_sync, sync_to_async

from ..base import current_worker
from ..base.current_worker import is_serving
from ..base.db import must_run_inline
from ..base.threads import arun_db, inline, run_db
from .worker import Worker, run_upkeep

P = ParamSpec("P")
T = TypeVar("T")


@asynccontextmanager
async def ensure_worker() -> AsyncIterator[Worker]:
    """Provides a worker. A temporary one finishes what it took up before the block ends."""
    stay = await sync_to_async(must_run_inline)()
    if is_serving() and not stay:
        assert isinstance(current_worker.serving, Worker)
        yield current_worker.serving
        return
    was_inline = inline.set(stay)
    worker = Worker(contextvars.copy_context())
    was_temporary = current_worker.temporary.set(worker)
    worker.spawn(run_upkeep(worker))
    try:
        yield worker
        await finish_work(worker)
    finally:
        current_worker.temporary.reset(was_temporary)
        inline.reset(was_inline)
        await worker.aclose()


async def finish_work(worker: Worker) -> None:
    """Waits until the worker holds no lease."""
    await asyncio.sleep(0)  # lets it hear of the latest change
    while worker.runs:
        await worker.idle.wait()


def run_with_worker(work: Callable[[], Awaitable[T]]) -> T:
    """Runs a coroutine of the engine's from sync code."""

    async def with_worker() -> T:
        async with ensure_worker():
            return await work()

    return async_to_sync(with_worker)()


def run_command(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs one of the engine's functions from sync code, such as a view."""
    if is_serving() and not must_run_inline():
        return run_db(job, *args, **kwargs)
    return run_with_worker(lambda: arun_db(job, *args, **kwargs))
