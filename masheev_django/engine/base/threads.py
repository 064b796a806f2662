"""Runs the engine's database work on threads of its own, so that a query holds up no socket."""

import asyncio
import contextvars
import os
import re
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from typing import ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.db import InterfaceError, OperationalError, ProgrammingError, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from ... import compat
from ...conf import config
from . import current_worker, db, db_queue
from .db_pool import DatabasePool

P = ParamSpec("P")
T = TypeVar("T")

DATABASE_DOWN = (OperationalError, InterfaceError)
DATABASE_UNUSABLE = (*DATABASE_DOWN, ProgrammingError)  # the last is PostgreSQL's word for a missing table
_MISSING_IN_SQLITE = re.compile("no such (table|column)|has no column")
_PATIENCE_SECONDS = 60
_RETRY_SECONDS = 0.5
_CHECK_AFTER_IDLE_SECONDS = 1
_SQLITE_PATIENCE_SECONDS = 30

# Set while the caller's open transaction, as in a TestCase, is the only place where its rows can be seen.
inline = contextvars.ContextVar("masheev_inline", default=False)
_on_database_thread = contextvars.ContextVar("masheev_on_database_thread", default=False)
_last_used: dict[int, float] = {}


def describe_database_error(error: Exception) -> str:
    """Words one of `DATABASE_UNUSABLE` for the site's developer."""
    if isinstance(error, ProgrammingError) or _MISSING_IN_SQLITE.search(str(error)):
        return f"A table or column may be missing, so run `manage.py migrate`. The database said: {error}"
    return f"The database is down or busy. It said: {error}"


@cache
def _pool() -> DatabasePool:
    size = config().threads.database
    # SQLite has one lock, for which a spare thread would wait too.
    return DatabasePool(size, spares=0 if db.connection().vendor == "sqlite" else 2 * size)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@receiver(connection_created)
def _wait_longer_for_sqlite(*, connection: BaseDatabaseWrapper, **kwargs: object) -> None:
    """Raises the busy timeout. Beside another busy process a thread can miss every chance for 5 seconds."""
    if connection.vendor == "sqlite" and threading.current_thread().name.startswith("masheev-"):
        seconds = max(_SQLITE_PATIENCE_SECONDS, connection.settings_dict["OPTIONS"].get("timeout", 0))
        connection.connection.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")


def _is_pooled(connection: BaseDatabaseWrapper) -> bool:
    return bool(connection.settings_dict["OPTIONS"].get("pool"))


def _keeping_connections(job: Callable[[], T]) -> T:
    """Keeps this thread's connections open between jobs, because connecting costs more than a turn."""
    _on_database_thread.set(True)
    for connection in connections.all(initialized_only=True):
        idle = time.monotonic() - _last_used.get(id(connection), 0)
        if connection.connection and idle > _CHECK_AFTER_IDLE_SECONDS and not connection.is_usable():
            connection.close()
    try:
        return job()
    finally:
        for connection in connections.all(initialized_only=True):
            _last_used[id(connection)] = time.monotonic()
            broken = connection.errors_occurred and connection.connection and not connection.is_usable()
            if broken or _is_pooled(connection) or not current_worker.serving or compat.is_under_test():
                connection.close()
            connection.errors_occurred = False


def _database_work(job: Callable[[], T]) -> Callable[[], T]:
    context = contextvars.copy_context()
    return lambda: context.run(_keeping_connections, job)


async def arun_db(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs a short piece of database work, from a coroutine."""
    if inline.get():
        return await sync_to_async(job)(*args, **kwargs)
    work = _database_work(partial(job, *args, **kwargs))
    return await asyncio.wrap_future(db_queue.submit(_pool(), work))


def run_db(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs a short piece of database work, from a thread."""
    if inline.get() or _on_database_thread.get():
        return job(*args, **kwargs)
    for connection in connections.all(initialized_only=True):
        # Or the job could wait for the very connection that this thread has taken from the site's pool.
        if _is_pooled(connection) and not connection.in_atomic_block:
            connection.close()
    work = _database_work(partial(job, *args, **kwargs))
    try:
        future = db_queue.submit(_pool(), work)
    except RuntimeError:  # Python is exiting and has closed its pools, but results must still be stored.
        return work()
    return future.result()


def run_db_with_retry(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`run_db`, waiting out a database restart. The job must be safe to repeat."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return run_db(job, *args, **kwargs)
        except DATABASE_DOWN:
            if inline.get() or time.monotonic() > give_up:
                raise
            time.sleep(_RETRY_SECONDS)


async def arun_db_with_retry(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`run_db_with_retry`, from a coroutine."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return await arun_db(job, *args, **kwargs)
        except DATABASE_DOWN:
            if inline.get() or time.monotonic() > give_up:
                raise
            await asyncio.sleep(_RETRY_SECONDS)
