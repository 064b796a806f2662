"""Short write transactions on the database that holds conversations."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from django.db import OperationalError, connections, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from ... import compat
from ...models import Conversation
from .db_pool import DATABASE_THREAD_NAME, may_wait_for_locks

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


def one_commit_on_sqlite() -> AbstractContextManager[None]:
    """Joins separate writes on SQLite, where each commit shuts out the site's reads until the disk has it."""
    return write_transaction() if connection().vendor == "sqlite" else nullcontext()


class _WithLockTimeout:
    """An execute wrapper that bounds the wait of a statement outside any transaction, on PostgreSQL.

    Statements that are sent together are one transaction. So the timeout costs no round trip, no row is held
    for longer, and a pooler passes nothing on to the site.
    """

    def __call__(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
        database, cursor = context["connection"], context["cursor"].cursor
        if not database.autocommit:
            return execute(sql, params, many, context)
        set_timeout = f"SET LOCAL lock_timeout = '{_LOCK_SECONDS:g}s'"
        if many or not compat.takes_several_statements(database, cursor, sql):
            with transaction.atomic(using=database.alias), database.cursor() as other:
                other.execute(set_timeout)
                return execute(sql, params, many, context)
        result = execute(f"{set_timeout}; {sql}", params, many, context)
        compat.skip_to_last_result(cursor)
        return result


@receiver(connection_created)
def _bound_lock_waits(*, connection: BaseDatabaseWrapper, **kwargs: object) -> None:
    is_ours = threading.current_thread().name.startswith((DATABASE_THREAD_NAME, "masheev-housekeeping"))
    if is_ours and connection.vendor == "postgresql":
        compat.wrap_every_statement(connection, _WithLockTimeout)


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
