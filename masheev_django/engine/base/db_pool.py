"""The database threads, with spare ones that stand in while all of them wait for locks."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.db import connections

DATABASE_THREAD_NAME = "masheev-database"
_STALLED_AFTER_SECONDS = 0.1

_Work = Callable[[], object]

_this_thread = threading.local()


def may_wait_for_locks() -> bool:
    """Tells whether a spare thread is left to stand in for this one."""
    return getattr(_this_thread, "may_wait", True)


class DatabasePool:
    """Runs `size` jobs at a time, not counting those that have stalled.

    Jobs count as stalled only when none of them ends, so mere load adds no thread and no connection.
    """

    def __init__(self, size: int, spares: int) -> None:
        self._size, self._spares = size, spares
        self._regular = ThreadPoolExecutor(size, thread_name_prefix=DATABASE_THREAD_NAME)
        self._spare = ThreadPoolExecutor(max(spares, 1), thread_name_prefix=f"{DATABASE_THREAD_NAME}-spare")
        self._free = {self._regular: size, self._spare: spares}
        self._waiting: deque[_Work] = deque()
        self._counted: set[_Work] = set()
        self._stalled: set[_Work] = set()
        self._last_start = 0.0
        self._watching = False
        self._lock = threading.Lock()
        # All at once, since leases are handed back at exit, when Python 3.12 can start no thread.
        started = threading.Barrier(size)
        for _ in range(size):
            self._regular.submit(started.wait)

    def start(self, work: _Work) -> None:
        """Queues work, which must be a new object and not raise. At exit, may raise `RuntimeError`."""
        with self._lock:
            if self._waiting or not self._start_on_free_thread(work):
                self._waiting.append(work)
                self._watch()

    def _start_on_free_thread(self, work: _Work) -> bool:
        threads = self._regular if self._free[self._regular] else self._spare
        if len(self._counted) >= self._size or not self._free[threads]:
            return False
        threads.submit(self._serve, threads, work)
        self._free[threads] -= 1
        self._count(work)
        return True

    def _count(self, work: _Work) -> None:
        self._counted.add(work)
        self._last_start = time.monotonic()

    def _serve(self, threads: ThreadPoolExecutor, work: _Work) -> None:
        while True:
            _this_thread.may_wait = not self._spares or len(self._stalled) < self._spares
            work()
            with self._lock:
                self._counted.discard(work)
                self._stalled.discard(work)
                if not self._waiting or len(self._counted) >= self._size:
                    self._free[threads] += 1
                    break
                self._count(work := self._waiting.popleft())
        if threads is self._spare:
            connections.close_all()

    def _watch(self) -> None:
        if self._watching or not (self._waiting and self._spares):
            return
        timer = threading.Timer(_STALLED_AFTER_SECONDS, self._replace_stalled)
        timer.daemon = True
        with suppress(RuntimeError):  # Python is exiting
            timer.start()
            self._watching = True

    def _replace_stalled(self) -> None:
        with self._lock, suppress(RuntimeError):  # Python is exiting, and the busy threads will do the rest
            self._watching = False
            if self._waiting and time.monotonic() - self._last_start >= _STALLED_AFTER_SECONDS:
                self._stalled |= self._counted
                self._counted.clear()
                while self._waiting and self._start_on_free_thread(self._waiting[0]):
                    self._waiting.popleft()
            self._watch()
