"""How doors reach the engine.

A serving process has a worker. Anywhere else, such as a shell, a test or Celery, the caller becomes one
until the conversation ends or pauses.
"""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from asgiref.sync import async_to_sync, sync_to_async

from . import current
from .current import is_serving
from .database import only_this_thread_can_see
from .threads import confined, in_db, on_db

if TYPE_CHECKING:
    from .worker import Worker

P = ParamSpec("P")
T = TypeVar("T")


@asynccontextmanager
async def working() -> AsyncIterator["Worker"]:
    """Provides a worker. A temporary one finishes what it took up before the block ends."""
    stay = await sync_to_async(only_this_thread_can_see)()
    if is_serving() and not stay:
        assert current.serving
        yield current.serving
        return
    # Here, so that loading the URLs, as every management command does, leaves the turn machinery alone.
    from .upkeep import keep_up
    from .worker import Worker

    was_confined = confined.set(stay)
    worker = Worker(contextvars.copy_context())
    was_temporary = current.temporary.set(worker)
    worker.spawn(keep_up(worker))
    try:
        yield worker
        await finish_work(worker)
    finally:
        current.temporary.reset(was_temporary)
        confined.reset(was_confined)
        await worker.aclose()


async def finish_work(worker: "Worker") -> None:
    await asyncio.sleep(0)  # lets it hear of the latest change
    while worker.runs:
        await worker.idle.wait()


def block_on(work: Callable[[], Awaitable[T]]) -> T:
    """Runs a coroutine of the engine's from sync code."""

    async def with_worker() -> T:
        async with working():
            return await work()

    return async_to_sync(with_worker)()


def perform(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs one of the engine's functions from sync code, such as a view."""
    if is_serving() and not only_this_thread_can_see():
        return on_db(job, *args, **kwargs)
    return block_on(lambda: in_db(job, *args, **kwargs))
