"""Keeps indexing from slowing the site, and from holding up the end of its process."""

import threading
import time
from functools import cache

from ... import compat
from .locks import Interrupted

_WORK_SECONDS = 0.005
_REST_FOR_EACH_SECOND = 2


@cache
def _ending() -> threading.Event:
    ending = threading.Event()
    compat.register_before_thread_shutdown(ending.set)
    return ending


class Pace:
    """Call `step` between small pieces of work, outside any transaction."""

    def __init__(self, *, hurry_seconds: float) -> None:
        """It does not rest for the first `hurry_seconds`, in which someone is waiting."""
        self._hurry_until, self._ending = time.monotonic() + hurry_seconds, _ending()
        self._rested_at: float | None = None
        self.rested_seconds = 0.0

    def step(self) -> None:
        """Rests, if it may, so that the work takes at most a third of one core."""
        now = time.thread_time()
        if self._rested_at is None or time.monotonic() < self._hurry_until:
            self._rested_at = now
        elif now - self._rested_at >= _WORK_SECONDS:
            self.wait((now - self._rested_at) * _REST_FOR_EACH_SECOND)
            self._rested_at = now
        if self._ending.is_set():
            raise Interrupted

    def wait(self, seconds: float) -> None:
        started = time.monotonic()
        if self._ending.wait(seconds):
            raise Interrupted
        self.rested_seconds += time.monotonic() - started
