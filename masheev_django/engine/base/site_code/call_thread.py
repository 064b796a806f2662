"""The thread for an async tool's blocking work, such as its queries, borrowed only while there is some."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from django.db import connections

from .... import compat
from .fair_pool import FairPool, Job, Share

T = TypeVar("T")

_LINGER_SECONDS = 0.02  # so that queries in a row share a connection


class CallThread(Executor):
    """Runs one call's jobs one at a time, and keeps the thread only while a connection must stay open."""

    def __init__(self, pool: FairPool, share: Share, *, has_hook: bool) -> None:
        """With `has_hook`, the first job enters `AROUND_TOOL`, which may bind a tenant to its thread.

        No other work may see that, so the jobs get a private thread. It takes a place in the pool only
        while a borrowed thread would.
        """
        self._pool, self._share = pool, share._replace(under_way=True)
        self._private = ThreadPoolExecutor(1, thread_name_prefix="masheev-call") if has_hook else None
        self._has_hook = has_hook
        self._jobs: deque[Job] = deque()
        self._changed = threading.Condition()
        self._borrowed = self._starting = True  # its maker lends the first thread, by calling `serve`
        self._needs_connection = self._ended = False

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        job = Job(partial(work, *args, **kwargs), Future())
        with self._changed:
            if not self._borrowed:
                self._pool.submit(self._share, self.serve)
                self._borrowed = True
            self._jobs.append(job)
            self._changed.notify()
        return job.future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Gives the thread back. A task that the tool left running may still borrow one."""
        with self._changed:
            self._ended, self._private = True, None  # whose thread ends once nothing refers to it
            self._changed.notify()

    def serve(self) -> None:
        """Runs jobs, from the pool's thread that calls this, until the call can do without it."""
        if private := self._private:
            private.submit(self._run_jobs_and_disconnect).result()
        else:
            self._run_jobs()

    def _run_jobs_and_disconnect(self) -> None:
        self._run_jobs()
        connections.close_all()

    def _run_jobs(self) -> None:
        with compat.noticing_chunked_reads(self._keep_connection):
            while job := self._next_job():
                job.run()
                if self._starting and self._has_hook and _open_connections():
                    self._keep_connection()  # the hook may have set something on it
                self._starting = False

    def _keep_connection(self) -> None:
        self._needs_connection = True

    def _next_job(self) -> Job | None:
        connected = _open_connections()
        in_transaction = any(each.in_atomic_block for each in connected)
        must_stay = self._starting or self._needs_connection or in_transaction
        patience = None if must_stay else _LINGER_SECONDS if connected else 0
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._ended, patience)
            self._borrowed = bool(self._jobs)
            return self._jobs.popleft() if self._jobs else None


def _open_connections() -> list[Any]:
    return [each for each in connections.all(initialized_only=True) if each.connection is not None]
