"""A pool of threads that no one visitor, and no one address, can fill."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from django.db import close_old_connections

logger = logging.getLogger("masheev.engine")

T = TypeVar("T")

_WARN_AFTER_SECONDS = 0.5
_WARN_EVERY_SECONDS = 60


class Share(NamedTuple):
    """Whose work a job is. It starts only while its owner holds less than `part` of the free threads."""

    owner: str
    part: float = 1
    group: str = ""  # whose owners together must hold fewer threads than are free
    under_way: bool = False  # part of a call whose timeout is running, so it goes before new calls


class Job(NamedTuple):
    work: Callable[[], Any]
    future: Future[Any]

    def run(self) -> None:
        if self.future.set_running_or_notify_cancel():
            try:
                self.future.set_result(self.work())
            except BaseException as error:
                self.future.set_exception(error)


class FairPool:
    """A thread cannot be taken back, so shares shrink as the pool fills, and leave room for newcomers."""

    def __init__(self, name: str, size: int, advice: str) -> None:
        """`advice` ends the warning that is logged when work has to wait."""
        self._name, self._advice = name, advice
        self._size = self._free = size
        self._threads = ThreadPoolExecutor(size, thread_name_prefix=f"masheev-{name}")
        self._held: Counter[str] = Counter()  # by owners and groups
        self._waiting: dict[Share, deque[Job]] = {}  # in the order of their turns
        self._lock = threading.Lock()
        self._watching = False
        self._quiet_until = 0.0

    def submit(self, share: Share, work: Callable[[], T]) -> Future[T]:
        """Queues work, which is dropped if its future is cancelled before it starts."""
        job = Job(work, Future())
        with self._lock:
            if share not in self._waiting and self._has_room(share):
                self._start(share, job)
                return job.future
            queue = self._waiting.setdefault(share, deque())
            while queue and queue[0].future.cancelled():  # or they would pile up behind code that hangs
                queue.popleft()
            queue.append(job)
            self._watch()
        return job.future

    def _has_room(self, share: Share) -> bool:
        return self._held[share.owner] < self._free * share.part and self._held[share.group] < self._free

    def _count(self, share: Share, change: int) -> None:
        self._free -= change
        for key in filter(None, (share.owner, share.group)):
            self._held[key] += change
            if not self._held[key]:
                del self._held[key]

    def _start(self, share: Share, job: Job) -> None:
        self._count(share, 1)
        self._threads.submit(self._run, share, job)

    def _run(self, share: Share, job: Job) -> None:
        Job(lambda: _with_fresh_connections(job.work), job.future).run()
        with self._lock, suppress(RuntimeError):  # Python is exiting, and starts no more threads
            self._count(share, -1)
            while self._free and (turn := self._next_turn()):
                queue = self._waiting.pop(turn)
                if len(queue) > 1:
                    self._waiting[turn] = queue
                self._start(turn, queue.popleft())

    def _next_turn(self) -> Share | None:
        return max(filter(self._has_room, self._waiting), key=lambda share: share.under_way, default=None)

    def _watch(self) -> None:
        """Looks later whether the next job is still waiting, since a moment's queue is no news."""
        if self._watching or not self._waiting or time.monotonic() < self._quiet_until:
            return
        share, queue = next(iter(self._waiting.items()))
        timer = threading.Timer(_WARN_AFTER_SECONDS, self._warn, (share, queue[0]))
        timer.daemon = self._watching = True
        with suppress(RuntimeError):  # Python is exiting
            timer.start()

    def _warn(self, share: Share, job: Job) -> None:
        with self._lock:
            self._watching = False
            if job not in self._waiting.get(share, ()):
                self._watch()
                return
            self._quiet_until = time.monotonic() + _WARN_EVERY_SECONDS
        logger.warning(
            "Work for %s waits for a thread in the pool %r. It holds %s of the %s, and %s are free. %s",
            *(share.owner, self._name, self._held[share.owner], self._size, self._free, self._advice),
        )


def _with_fresh_connections(work: Callable[[], T]) -> T:
    close_old_connections()
    try:
        return work()
    finally:
        close_old_connections()
