"""Gives a function tool the transactions that `ATOMIC_REQUESTS` would give a view."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, OperationalError, connections, router, transaction

from ... import compat
from ..exceptions import ToolError

# A tool's own `atomic()` sends SAVEPOINT. That takes the lock, since it asks for reads that stay true.
_READ = re.compile(
    r"[\s(]*(SELECT|EXPLAIN|PRAGMA|WITH(?!.*\b(INSERT|UPDATE|DELETE|REPLACE\s+INTO)\b))\b", re.I | re.S
)


@contextmanager
def atomic_as_a_view(function: Callable[..., Any]) -> Iterator[None]:
    """Rolls back on any exception but `ToolError`, which is an answer, as a view's 400 is."""
    refusal = None
    with ExitStack() as transactions:
        for alias, database in connections.settings.items():
            if database["ATOMIC_REQUESTS"] and alias not in compat.non_atomic_databases(function):
                transactions.enter_context(lazy_atomic(alias))
        try:
            yield
        except ToolError as error:
            refusal = error
    if refusal:
        raise refusal


@contextmanager
def undoable() -> Iterator[Callable[[], None]]:
    """Yields a function that undoes the block in each database that is written to, commit hooks included."""
    opened = [DEFAULT_DB_ALIAS]

    def undo() -> None:
        for alias in opened:
            transaction.set_rollback(True, using=alias)

    with ExitStack() as transactions:
        transactions.enter_context(lazy_atomic(DEFAULT_DB_ALIAS))
        for alias in sorted(_written_databases() - {DEFAULT_DB_ALIAS}):
            # One that is down cannot be written to, nor can one that a test case has not declared.
            with suppress(OperationalError, AssertionError):
                transactions.enter_context(lazy_atomic(alias))
                opened.append(alias)
        yield undo


def _written_databases() -> set[str]:
    """Leaves out replicas, and whatever else no router names, so that nothing connects to them."""
    aliases = {alias for alias, database in connections.settings.items() if database["ATOMIC_REQUESTS"]}
    for model in apps.get_models() if router.routers else ():
        with suppress(Exception):  # a router may insist on an instance
            aliases.add(router.db_for_write(model))
    return aliases & connections.settings.keys()


@contextmanager
def lazy_atomic(alias: str) -> Iterator[None]:
    """As `transaction.atomic`, but on SQLite the transaction begins at the first write.

    Begun earlier, it would either hold a lock while the tool only reads, or fail if another wrote meanwhile.
    Until then each read sees what is committed, as it does on PostgreSQL.
    """
    connection = connections[alias]
    if connection.vendor != "sqlite" or not connection.get_autocommit():
        with transaction.atomic(using=alias):
            yield
        return

    def begin_at_first_write(
        execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
    ) -> Any:
        if not connection.connection.in_transaction and not _READ.match(sql):
            with connection.wrap_database_errors:
                connection.connection.execute("BEGIN IMMEDIATE")
        return execute(sql, params, many, context)

    with ExitStack() as atomic:
        with connection.execute_wrapper(lambda *statement: None):  # drops its BEGIN
            atomic.enter_context(transaction.atomic(using=alias))
        with connection.execute_wrapper(begin_at_first_write):
            yield
