"""Shares out the database threads, so that a visitor who is greedy or waits for a lock holds up no other."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .db_pool import DatabasePool
from .pacing import Account, Ledger, SlowLane

T = TypeVar("T")

_THREADS_PER_VISITOR = 2


class Payer(NamedTuple):
    """Whose work a job is."""

    visitor: str = ""
    accounts: tuple[Account, ...] = ()  # from the narrowest to the widest; with none it is never paced
    may_wait: bool = True  # or else its jobs count, but start at once


@dataclass(slots=True)
class _Job:
    pool: DatabasePool
    payer: Payer
    work: Callable[[], Any]
    future: Future[Any]
    lane_start: Callable[[], None] | None = None  # once it has been sent to the slow lane


@dataclass(slots=True)
class _Share:
    accounts: tuple[Account, ...]
    started: int = 0
    waiting: deque[_Job] = field(default_factory=deque)


_payer = ContextVar("masheev_on_behalf_of", default=Payer())  # noqa: B039 (it is immutable)
_shares: dict[str, _Share] = {}
_lock = threading.Lock()
ledger, slow_lane = Ledger(), SlowLane()


@contextmanager
def on_behalf_of(payer: Payer) -> Iterator[None]:
    """Counts the database work that is asked for inside against this payer's shares."""
    before = _payer.set(payer)
    try:
        yield
    finally:
        _payer.reset(before)


def unpaced() -> AbstractContextManager[None]:
    """For a caller that holds a thread which others need, or whose timeout is running."""
    return on_behalf_of(_payer.get()._replace(may_wait=False))


def submit(pool: DatabasePool, work: Callable[[], T]) -> Future[T]:
    """Runs work in the pool. Work beyond the payer's shares waits without a thread."""
    job = _Job(pool, _payer.get(), work, Future())
    if not job.payer.visitor:
        pool.start(partial(_complete, job))
    elif not _sent_to_slow_lane(job):
        _start_in_share(job)
    return job.future


def _paced_account(payer: Payer) -> str | None:
    """Returns the widest of the payer's accounts whose work is being paced, if any is."""
    for account in reversed(payer.accounts):
        if (ledger.is_overdrawn(account) or slow_lane.holds(account.key)) and ledger.has_company(account):
            return account.key
    return None


def is_paced(payer: Payer) -> bool:
    return _paced_account(payer) is not None


def _sent_to_slow_lane(job: _Job) -> bool:
    payer = job.payer
    if payer.may_wait and not job.lane_start and (account := _paced_account(payer)):
        job.lane_start = partial(_leave_slow_lane, job)
        with suppress(RuntimeError):  # Python is exiting
            slow_lane.add(account, payer.visitor, job.lane_start)
            return True
    return False


def _leave_slow_lane(job: _Job) -> None:
    try:
        _start_in_share(job)
    except RuntimeError:  # Python is exiting and has closed its pools, but results must still be stored.
        _complete(job)


def _start_in_share(job: _Job) -> None:
    with _lock:
        if not (share := _shares.get(job.payer.visitor)):
            share = _shares[job.payer.visitor] = _Share(job.payer.accounts)
            ledger.count_visitor(share.accounts, 1)
            ledger.note_presence(share.accounts)
        if share.started >= _THREADS_PER_VISITOR:
            share.waiting.append(job)
            return
        share.started += 1
    try:
        job.pool.start(partial(_run, job))
    except RuntimeError:
        _start_next(job.payer.visitor)
        raise


def _run(job: _Job) -> None:
    if not _sent_to_slow_lane(job):  # asked again, since all of a burst is queued before any is charged
        _complete(job)
    _start_next(job.payer.visitor)


def _complete(job: _Job) -> None:
    report: Callable[[], None] | None = None
    began, cpu_before = time.monotonic(), time.thread_time()
    if job.future.set_running_or_notify_cancel():
        try:
            report = partial(job.future.set_result, job.work())
        except BaseException as error:
            report = partial(job.future.set_exception, error)
    if accounts := job.payer.accounts:  # before the caller can ask for more
        # Only CPU is charged, since waiting is others' doing. But rests grow when the database is slow.
        ledger.charge(accounts, time.thread_time() - cpu_before)
        if job.lane_start or is_paced(job.payer):
            slow_lane.rest_after(time.monotonic() - began, job.lane_start)
    job.lane_start = None  # which refers back to the job, and so would keep its result in memory
    if report:
        report()


def _start_next(visitor: str) -> None:
    with _lock:
        share = _shares[visitor]
        if not share.waiting:
            share.started -= 1
            if not share.started:
                del _shares[visitor]
                ledger.count_visitor(share.accounts, -1)
            return
        job = share.waiting.popleft()
    try:
        job.pool.start(partial(_run, job))  # behind whatever others have asked for meanwhile
    except RuntimeError:  # Python is exiting and has closed its pools, but results must still be stored.
        _run(job)


def on_request_started(**kwargs: object) -> None:
    slow_lane.site_request_started()


def note_own_request() -> None:
    """Says that this thread's request is for one of our endpoints, and so is not the site's."""
    slow_lane.site_request_ended()


def on_request_finished(**kwargs: object) -> None:
    if slow_lane.is_in_site_request():
        ledger.note_presence(())
        slow_lane.site_request_ended()


def _forget_parent() -> None:
    global ledger, slow_lane
    _shares.clear()
    ledger, slow_lane = Ledger(), SlowLane()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
