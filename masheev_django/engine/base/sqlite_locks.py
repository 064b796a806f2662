"""Keeps the engine's writes from failing the site's own SQLite transactions.

A transaction that has read is refused at its first write, without any wait, if another connection is
writing. Under `ATOMIC_REQUESTS` that is most requests. Such a transaction is begun again here, this time
waiting for the lock, and goes on only if all that it read still reads the same. So it is as isolated as
before, and takes the lock no earlier.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from django.db import OperationalError, router

from ... import compat
from ...models import Conversation

_MOST_STATEMENTS = 2000
_DEFERRED = ("BEGIN", "BEGIN DEFERRED")
_SAVEPOINTS = ("SAVEPOINT ", "RELEASE SAVEPOINT ", "ROLLBACK TO SAVEPOINT ")

_Statement = tuple[str, Any]


def protect_site_transactions(*, connection: Any, **kwargs: Any) -> None:
    """Receives `connection_created`."""
    if connection.vendor == "sqlite" and connection.alias == router.db_for_write(Conversation):
        compat.wrap_every_statement(connection, _FirstWriteWaits)


class _FirstWriteWaits:
    """An execute wrapper for one connection."""

    def __init__(self) -> None:
        self._so_far: list[_Statement] | None = None  # while a deferred transaction has not written

    def __call__(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
        so_far, self._so_far = self._so_far, None
        database = context["connection"]
        if so_far is None or not database.connection.in_transaction:
            if sql in _DEFERRED:
                self._so_far = []
        elif _is_read(sql) or sql.startswith(_SAVEPOINTS):
            self._so_far = so_far if len(so_far) < _MOST_STATEMENTS else None
            result = execute(sql, params, many, context)
            so_far.append((sql, params))
            return result
        elif not many or isinstance(params, Sequence):  # an iterator could not be sent twice
            try:
                return execute(sql, params, many, context)
            except OperationalError as error:
                if not (_is_busy(error) and _begin_again(database, so_far)):
                    raise
        return execute(sql, params, many, context)


def _is_read(sql: str) -> bool:
    return sql.lstrip()[:6].upper() == "SELECT"


def _is_busy(error: OperationalError) -> bool:
    return getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _begin_again(database: Any, so_far: list[_Statement]) -> bool:
    """Says whether the transaction now has the write lock, and sees what it saw before."""
    reads = [statement for statement in so_far if _is_read(statement[0])]
    if not reads:
        return False  # SQLite has waited for this one already
    with database.wrap_database_errors, closing(compat.unwrapped_cursor(database)) as cursor:
        seen = _digest(cursor, reads)
        cursor.execute("ROLLBACK")
        try:
            cursor.execute("BEGIN IMMEDIATE")
            has_lock = True
        except sqlite3.OperationalError:
            cursor.execute("BEGIN")  # since Django is about to roll one back
            has_lock = False
        for sql, _ in so_far:
            if not _is_read(sql):
                cursor.execute(sql)
        return has_lock and _digest(cursor, reads) == seen


def _digest(cursor: Any, reads: list[_Statement]) -> bytes:
    digest = hashlib.sha256()
    for sql, params in reads:
        for row in cursor.execute(sql, params):
            digest.update(repr(row).encode())
        digest.update(b"\n")
    return digest.digest()
