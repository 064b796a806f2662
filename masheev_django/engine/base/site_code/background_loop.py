"""An event loop on a thread of its own, whose work is never cancelled."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

from .... import compat

T = TypeVar("T")


class BackgroundLoop:
    """Starts on first use. At exit Python waits for its work, as it does for a thread's."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._reset()
        # Make it at import: exit functions run newest first, and leases must be handed back before this wait.
        compat.register_before_thread_shutdown(self._finish)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._unfinished: set[Future[Any]] = set()
        self._starting = threading.Lock()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Starts a coroutine in a copy of the caller's context. Any thread may call this."""
        with self._starting:
            if self._loop is None:
                loop = asyncio.new_event_loop()
                threading.Thread(target=_run, args=(loop,), name=f"masheev-{self._name}", daemon=True).start()
                self._loop = loop
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def _finish(self) -> None:
        while unfinished := self._unfinished.copy():
            wait(unfinished)


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # raised in a task, either would end the loop for all
            loop.run_forever()
