"""Short write transactions on the database that holds conversations."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connections, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from ... import compat
from ...models import Conversation

# SQLite has one writer and makes the others poll for its lock, so that some starve. Ours queue here.
_sqlite_writer = threading.RLock()


def connection() -> BaseDatabaseWrapper:
    return connections[router.db_for_write(Conversation)]


def write_queue(database: BaseDatabaseWrapper) -> AbstractContextManager[object]:
    """A thread that is already in a transaction may hold SQLite's lock, so it must not queue."""
    return _sqlite_writer if database.vendor == "sqlite" and not database.in_atomic_block else nullcontext()


@contextmanager
def write_transaction() -> Iterator[None]:
    database = connection()
    outermost = not database.in_atomic_block
    with (
        write_queue(database),
        compat.immediate_transactions(database),
        transaction.atomic(using=database.alias),
    ):
        if outermost and database.vendor == "postgresql":
            # A process that is paused or cut off in here would otherwise keep its locks for ever.
            with database.cursor() as cursor:
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '10s'")
        yield


def must_run_inline() -> bool:
    """Whether other connections would miss this thread's rows, or wait on its lock."""
    database = connection()
    if database.vendor == "sqlite":
        return database.in_atomic_block or database.is_in_memory_db()  # type: ignore[attr-defined]
    return compat.in_test_case_transaction(database)
