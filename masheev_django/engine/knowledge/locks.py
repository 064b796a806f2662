"""Lets one process at a time do a piece of indexing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256

from ..base.db import must_run_inline
from ..base.threads import DATABASE_DOWN, run_db
from ..limits.row_lock import RowLock

_LEASE_SECONDS = 15
_RENEW_SECONDS = 5


class Interrupted(Exception):
    """The work must stop, since another process has taken it over or this one is ending."""


def lock_for(name: str) -> RowLock:
    return RowLock(f"index-lock:{sha256(name.encode()).hexdigest()}", _LEASE_SECONDS)


def confirm(lock: RowLock) -> None:
    """Call it first in each transaction, so that a holder who was overtaken writes nothing."""
    if not lock.renew():
        raise Interrupted


@contextmanager
def holding(name: str) -> Iterator[RowLock | None]:
    """Gives the lock, or `None` if it is taken. A thread renews it, since a source may be silent for long."""
    lock, ended = lock_for(name), threading.Event()
    if lock.is_taken() or not lock.enter():
        yield None
        return

    def keep() -> None:
        while not ended.wait(_RENEW_SECONDS):
            with suppress(*DATABASE_DOWN):
                run_db(lock.renew)

    if not must_run_inline():
        threading.Thread(target=keep, name="masheev-index-lock", daemon=True).start()
    try:
        yield lock
    finally:
        ended.set()
        with suppress(*DATABASE_DOWN):  # it then lapses
            lock.leave()
