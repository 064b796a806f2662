"""Starts and stops the worker of a process that serves requests. Importing a project never starts it."""

import asyncio
import contextvars
import logging
import os
import threading
from contextlib import suppress

from ..conf import config
from ..errors import NotFound
from ..models import Conversation
from . import current, leases
from .current import is_serving
from .doorbell import run_doorbell
from .hub import hub
from .locking import transition
from .recovery import give_up_lease
from .sweeper import SWEEP_SECONDS, Sweeper
from .threads import in_db, in_tool_thread
from .upkeep import every, keep_up
from .worker import Worker

logger = logging.getLogger("masheev.engine")

_WAIT_FOR_TOOLS_SECONDS = 5
_starting = threading.Lock()


def start_on_this_loop() -> None:
    """Under ASGI, turns share the server's loop, so that text reaches a socket without changing threads."""
    if is_serving():
        return
    worker = current.serving = Worker(contextvars.Context())
    sweeper = Sweeper()
    worker.spawn(keep_up(worker))
    worker.spawn(every(SWEEP_SECONDS, lambda: in_db(sweeper.recover)))
    worker.spawn(every(SWEEP_SECONDS, lambda: in_db(sweeper.ring_listeners)))
    worker.spawn(every(SWEEP_SECONDS * 5, lambda: _tidy(worker, sweeper)))
    worker.spawn(_warm_up(worker))
    worker.spawn(run_doorbell(worker))
    # `atexit` would be too late: by then Python has closed its thread pools and waited for every tool.
    threading._register_atexit(_stop_at_exit)  # type: ignore[attr-defined]


def start_on_own_thread() -> None:
    """For a server with no loop to share. A request calls it, so a pre-fork parent never does."""
    with _starting:
        if is_serving():
            return
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="masheev-loop", daemon=True).start()

        async def start() -> None:
            start_on_this_loop()

        asyncio.run_coroutine_threadsafe(start(), loop).result()


async def stop() -> None:
    """Gives up every lease, so that another process goes on at once. Running tools get a moment to finish."""
    worker = current.serving
    if worker is None or not worker.accepting:
        return
    worker.accepting = False
    give_up_at = worker.loop.time() + _WAIT_FOR_TOOLS_SECONDS
    with suppress(Exception):  # the leases then lapse instead
        while await in_db(_hand_back, worker, spare_tools=worker.loop.time() < give_up_at):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    await worker.aclose()


def _stop_at_exit() -> None:
    """For a loop on another thread than the one that exits, as under WSGI and `runserver`."""
    if (worker := current.serving) and worker.loop.is_running():
        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(stop(), worker.loop).result(_WAIT_FOR_TOOLS_SECONDS * 2)


def _hand_back(worker: Worker, *, spare_tools: bool) -> bool:
    """Says whether it kept any lease for a tool's sake."""
    kept = False
    held = Conversation.objects.filter(due_at__isnull=False, lease_owner=worker.id)
    for conversation_id in list(held.values_list("pk", flat=True)):
        with suppress(NotFound), transition(conversation_id) as t:
            if t.conversation.lease_owner != worker.id:
                continue
            if spare_tools and leases.tools_run(t):
                kept = True
            else:
                give_up_lease(t)
    return kept


async def _tidy(worker: Worker, sweeper: Sweeper) -> None:
    if worker.accepting:
        await in_tool_thread(sweeper.tidy)


async def _warm_up(worker: Worker) -> None:
    """So that the first visitor does not wait for an SDK's import. A failure shows on the first turn."""
    with suppress(Exception):
        for alias in config().models:
            await worker.models.provider(alias)


def _forget_parent() -> None:
    current.serving = None
    hub.ring_others = lambda conversation_id: None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
