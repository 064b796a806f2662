"""Short write transactions on the database that holds conversations."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import OperationalError, connections, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from ... import compat
from ...models import Conversation
from .db_pool import may_wait_for_locks

# SQLite has one writer and makes the others poll for its lock, so that some starve. Ours queue here.
_sqlite_writer = threading.RLock()
_QUEUE_SECONDS = 30
_LOCK_SECONDS = 5  # a third of a lease, whose renewal may be next in line
_BRIEF_LOCK_SECONDS = 0.05
# The second is for a process that is paused or cut off, which would otherwise keep its locks for ever.
_SET_TIMEOUTS = (
    "SELECT set_config('lock_timeout', '{:g}s', true), "
    "set_config('idle_in_transaction_session_timeout', '10s', true)"
)


def connection() -> BaseDatabaseWrapper:
    """Returns this thread's connection to the database that holds conversations."""
    return connections[router.db_for_write(Conversation)]


@contextmanager
def write_queue(database: BaseDatabaseWrapper) -> Iterator[None]:
    """Waits behind this process's other writes on SQLite.

    A thread that is already in a transaction may hold SQLite's own lock, so it must not queue.
    """
    if database.vendor != "sqlite" or database.in_atomic_block:
        yield
        return
    if not _sqlite_writer.acquire(timeout=_QUEUE_SECONDS):
        raise OperationalError(f"database is locked: no turn to write came in {_QUEUE_SECONDS} seconds")
    try:
        yield
    finally:
        _sqlite_writer.release()


@contextmanager
def write_transaction() -> Iterator[None]:
    """Opens a short transaction that will write."""
    database = connection()
    outermost = not database.in_atomic_block
    with (
        write_queue(database),
        compat.immediate_transactions(database),
        transaction.atomic(using=database.alias),
    ):
        if outermost and database.vendor == "postgresql":
            with database.cursor() as cursor:
                seconds = _LOCK_SECONDS if may_wait_for_locks() else _BRIEF_LOCK_SECONDS
                cursor.execute(_SET_TIMEOUTS.format(seconds))
        yield


def awaits_commit() -> bool:
    """Tells whether this thread is in a transaction, other than a `TestCase`'s, which never commits."""
    database = connection()
    return database.in_atomic_block and not compat.in_test_case_transaction(database)


def after_commit(job: Callable[[], object]) -> None:
    """Runs a job once this thread's writes are committed, and not at all if they are rolled back."""
    if awaits_commit():
        connection().on_commit(job)
    else:
        job()


def must_run_inline() -> bool:
    """Tells whether other connections would miss this thread's rows, or wait on its lock."""
    database = connection()
    if database.vendor == "sqlite":
        return database.in_atomic_block or database.is_in_memory_db()  # type: ignore[attr-defined]
    return compat.in_test_case_transaction(database)
