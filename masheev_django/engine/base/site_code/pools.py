"""Runs tools, what a prompt waits for, and housekeeping, each on threads of its own."""

import asyncio
import contextvars
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar, cast

from asgiref.sync import sync_to_async

from .... import compat
from ....conf import config
from ..db_queue import unpaced
from ..threads import arun_db, inline
from .background_loop import BackgroundLoop
from .call_thread import CallThread
from .fair_pool import FairPool, Share

T = TypeVar("T")

pool = cache(FairPool)
_tool_loop = BackgroundLoop("async-tools")

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)


def _tool_pool() -> FairPool:
    return pool("tools", config().threads.tools, "Look for a slow tool, or raise THREADS['TOOLS'].")


class _ToolThreads(Executor):
    def __init__(self, share: Share) -> None:
        self._share = share

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return _tool_pool().submit(self._share, partial(work, *args, **kwargs))


async def arun_in_tool_thread(share: Share, job: Callable[[], T]) -> T:
    """Runs a tool or its rules. Whatever they await runs on another loop than the caller's."""
    if inline.get():
        return await arun_db(job)

    def run() -> T:
        compat.forget_calling_loop()
        with unpaced():  # a result that waited could be taken for a timeout
            return job()

    executor = cast(ThreadPoolExecutor, _ToolThreads(share))  # asgiref needs only its `submit`
    return await sync_to_async(run, thread_sensitive=False, executor=executor)()


def start_async_tool(share: Share, work: Callable[[], Awaitable[T]]) -> Future[T]:
    """Starts work on the loop that async tools share, so that one which blocks holds up no socket.

    Call it on a tool thread. That thread does the first blocking job, so the start never queues for another.
    """
    thread = CallThread(_tool_pool(), share, has_hook=config().around_tool is not None)

    async def run() -> T:
        compat.send_sync_work_to(thread)
        try:
            return await work()
        finally:
            thread.shutdown()

    running = _tool_loop.submit(run())
    thread.serve()
    return running


async def arun_in_prompt_thread(source: str, share: Share, job: Callable[[], T]) -> T:
    """Runs site code that a prompt waits for. Each `source` has a pool, so one that hangs spares the rest."""
    if inline.get():
        return await arun_db(job)
    threads = pool(source, config().threads.prompts, "Make it quicker, or raise THREADS['PROMPTS'].")
    with unpaced():
        context = contextvars.copy_context()
    return await asyncio.wrap_future(threads.submit(share, partial(context.run, job)))


async def arun_in_housekeeping_thread(job: Callable[[], T], kind: str = "housekeeping") -> T:
    """Runs housekeeping that may take long, on one thread for each kind."""
    threads = pool(kind, 1, "Earlier housekeeping has not ended.")
    work = partial(contextvars.copy_context().run, job)
    return await asyncio.wrap_future(threads.submit(Share("housekeeping"), work))
