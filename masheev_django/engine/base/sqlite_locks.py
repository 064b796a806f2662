"""Keeps the engine's writes from failing the site's own SQLite transactions.

A transaction that has read is refused at its first write, without any wait, if another connection is
writing. Under `ATOMIC_REQUESTS` that is most requests. Such a transaction is begun again here, this time
waiting for the lock, and may write only if all that it read still reads the same. Wherever that cannot be
known, SQLite's refusal stands.
"""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from copy import copy
from typing import Any

from django.db import OperationalError, router

from ... import compat
from ...models import Conversation
from .db_pool import DATABASE_THREAD_NAME

_MOST_STATEMENTS = 2000
_DEFERRED = ("BEGIN", "BEGIN DEFERRED")
_SAVEPOINTS = ("SAVEPOINT ", "RELEASE SAVEPOINT ", "ROLLBACK TO SAVEPOINT ")
_DETERMINISTIC = 0x800
# SQLite flags these as deterministic, but they read the clock when they are given 'now'.
_CLOCK_FUNCTIONS = {"date", "time", "datetime", "julianday", "strftime", "timediff", "unixepoch"}

_Statement = tuple[str, Any]


def protect_site_transactions(*, connection: Any, **kwargs: Any) -> None:
    """Receives `connection_created`. Our database threads lock before they read, and need no help."""
    if threading.current_thread().name.startswith(DATABASE_THREAD_NAME):
        return
    if connection.vendor == "sqlite" and connection.alias == router.db_for_write(Conversation):
        compat.wrap_every_statement(connection, _FirstWriteWaits)


class _FirstWriteWaits:
    """An execute wrapper for one connection."""

    def __init__(self) -> None:
        self._so_far: list[_Statement] | None = None  # while a deferred transaction has not written
        self._changes_at_begin = 0
        self._refusal: BaseException | None = None  # while a transaction has lost the snapshot that it read

    def __call__(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
        so_far, self._so_far = self._so_far, None
        database = context["connection"]
        if not database.connection.in_transaction:
            self._refusal = None
            if sql in _DEFERRED:
                self._so_far, self._changes_at_begin = [], database.connection.total_changes
        elif self._refusal and not _writes_nothing(sql):
            raise OperationalError(*self._refusal.args) from self._refusal
        elif so_far is None or database.execute_wrappers[-1] is not self:
            pass  # a later wrapper may send something else than we see
        elif _writes_nothing(sql):
            result = execute(sql, params, many, context)
            if not many and len(so_far) < _MOST_STATEMENTS:
                so_far.append((sql, copy(params)))
                self._so_far = so_far
            return result
        elif not many or isinstance(params, Sequence):  # an iterator could not be sent twice
            try:
                return execute(sql, params, many, context)
            except OperationalError as error:
                if not (_is_busy(error) and self._begin_again(database, so_far, error)):
                    raise
        return execute(sql, params, many, context)

    def _begin_again(self, database: Any, so_far: list[_Statement], error: OperationalError) -> bool:
        """Says whether the transaction now has the write lock, and sees what it saw before."""
        reads = [statement for statement in so_far if _is_read(statement[0])]
        if not reads:
            return False  # SQLite has waited for this one already
        if not database.connection.in_transaction:
            return False
        if database.connection.total_changes != self._changes_at_begin:
            return False  # rolling back would undo a write that we did not see, as to a temporary table
        with suppress(sqlite3.Error), closing(compat.unwrapped_cursor(database)) as cursor:
            if not _are_repeatable(cursor, reads):
                return False
            seen = _digest(cursor, reads)
            self._refusal = error.__cause__
            try:
                _restart(cursor, "BEGIN IMMEDIATE", so_far)
                if _digest(cursor, reads) == seen:
                    self._refusal = None
                    return True
            finally:
                if self._refusal:  # Django still counts on a transaction and its savepoints
                    _restart(cursor, "BEGIN", so_far)
        return False


def _is_read(sql: str) -> bool:
    return sql.lstrip()[:6].upper() == "SELECT"


def _writes_nothing(sql: str) -> bool:
    return _is_read(sql) or sql.startswith(_SAVEPOINTS)


def _is_busy(error: OperationalError) -> bool:
    return getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _are_repeatable(cursor: Any, reads: list[_Statement]) -> bool:
    """Tells, without running them, whether the reads depend on the data alone and have no side effects."""
    listed = cursor.execute("SELECT name, flags FROM pragma_function_list WHERE type = 's'").fetchall()
    unsafe = {name for name, flags in listed if not flags & _DETERMINISTIC} | _CLOCK_FUNCTIONS
    for sql, params in dict(reads).items():
        for _, opcode, _, _, _, operand, *_ in cursor.execute(f"EXPLAIN {sql}", params).fetchall():
            if opcode.startswith("Function") and operand.partition("(")[0].lower() in unsafe:
                return False
    return True


def _restart(cursor: Any, begin: str, so_far: list[_Statement]) -> None:
    if cursor.connection.in_transaction:
        cursor.execute("ROLLBACK")
    cursor.execute(begin)
    for sql, _ in so_far:
        if not _is_read(sql):
            cursor.execute(sql)


def _digest(cursor: Any, reads: list[_Statement]) -> bytes:
    digest = hashlib.sha256()
    for sql, params in reads:
        for row in cursor.execute(sql, params):
            digest.update(repr(row).encode())
        digest.update(b"\n")
    return digest.digest()
