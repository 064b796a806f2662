"""Gives each visitor a share of the database threads, so that one who waits for a lock holds up no other."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from .db_pool import DatabasePool

T = TypeVar("T")

_THREADS_PER_VISITOR = 2

_Job = tuple[Callable[[], Any], Future[Any]]


@dataclass(slots=True)
class _Share:
    started: int = 0
    waiting: deque[_Job] = field(default_factory=deque)


_visitor = ContextVar("masheev_on_behalf_of", default="")
_shares: dict[str, _Share] = {}
_lock = threading.Lock()


@contextmanager
def on_behalf_of(visitor: str) -> Iterator[None]:
    """Counts the database work that is asked for inside against this visitor's share."""
    before = _visitor.set(visitor)
    try:
        yield
    finally:
        _visitor.reset(before)


def submit(pool: DatabasePool, work: Callable[[], T]) -> Future[T]:
    """Runs work in the pool. Work beyond the visitor's share waits without a thread."""
    future: Future[T] = Future()
    if not (visitor := _visitor.get()):
        pool.start(partial(_complete, work, future))
        return future
    with _lock:
        share = _shares.setdefault(visitor, _Share())
        if share.started >= _THREADS_PER_VISITOR:
            share.waiting.append((work, future))
            return future
        share.started += 1
    try:
        pool.start(partial(_run, pool, visitor, (work, future)))
    except RuntimeError:
        _start_next(pool, visitor)
        raise
    return future


def _complete(work: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


def _run(pool: DatabasePool, visitor: str, job: _Job) -> None:
    _complete(*job)
    _start_next(pool, visitor)


def _start_next(pool: DatabasePool, visitor: str) -> None:
    with _lock:
        share = _shares[visitor]
        if not share.waiting:
            share.started -= 1
            if not share.started:
                del _shares[visitor]
            return
        job = share.waiting.popleft()
    try:
        pool.start(partial(_run, pool, visitor, job))  # behind whatever others have asked for meanwhile
    except RuntimeError:  # Python is exiting and has closed its pools, but results must still be stored.
        _run(pool, visitor, job)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shares.clear)
