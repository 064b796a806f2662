"""Starts and stops the worker of a process that serves requests. Importing a project never starts it."""

import asyncio
import contextvars
import logging
import os
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler

from ... import compat
from ...conf import config
from ...errors import NotFound
from ...models import Conversation
from ..base import current_worker
from ..base.current_worker import is_serving
from ..base.hub import hub
from ..base.site_code.pools import arun_in_housekeeping_thread
from ..base.threads import arun_db
from ..knowledge.indexer import Indexer
from ..state import leases
from ..state.recovery import give_up_lease
from ..state.transition import transition
from .channel_layer import run_channel_layer
from .sweeper import SWEEP_SECONDS, Sweeper
from .worker import Worker, repeat_every, run_upkeep

logger = logging.getLogger("masheev.engine")

_WAIT_FOR_TOOLS_SECONDS = 5
_starting = threading.Lock()


def start_on_this_loop() -> None:
    """Starts the worker on the ASGI server's loop, so that text reaches a socket on the same thread."""
    if is_serving():
        return
    worker = current_worker.serving = Worker(contextvars.Context())
    sweeper = Sweeper()
    worker.spawn(run_upkeep(worker))
    worker.spawn(repeat_every(SWEEP_SECONDS, sweeper.recover_if_due))
    worker.spawn(repeat_every(SWEEP_SECONDS, sweeper.notify_if_followed))
    worker.spawn(repeat_every(SWEEP_SECONDS * 5, lambda: _delete_expired(worker, sweeper)))
    worker.spawn(repeat_every(SWEEP_SECONDS, partial(_index_if_due, worker, Indexer())))
    worker.spawn(_warm_up(worker))
    worker.spawn(run_channel_layer(worker))
    compat.register_before_thread_shutdown(_stop_at_exit)


def start_on_own_thread() -> None:
    """Starts the worker on a loop of its own. A request calls it, so a pre-fork parent never does."""
    with _starting:
        if is_serving():
            return
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="masheev-loop", daemon=True).start()

        async def start() -> None:
            start_on_this_loop()

        asyncio.run_coroutine_threadsafe(start(), loop).result()


def start_with_request(*, sender: Any, **kwargs: Any) -> None:
    """Receives `request_started`, and starts the worker where `with_masheev` has not."""
    is_server = isinstance(sender, type) and issubclass(sender, WSGIHandler | ASGIHandler)
    if not is_server or compat.is_under_test():  # in a test, each request does its own work
        return
    if issubclass(sender, ASGIHandler) and not is_serving():
        logger.warning(
            "The assistant has no WebSocket, so its pages will poll. In asgi.py, import with_masheev "
            "from masheev_django.asgi, and end with: application = with_masheev(application)"
        )
    start_on_own_thread()


async def stop_serving() -> None:
    """Gives up every lease, so that another process goes on at once. Running tools get a moment to finish."""
    worker = current_worker.serving
    if not isinstance(worker, Worker) or not worker.accepting:
        return
    worker.accepting = False
    give_up_at = worker.loop.time() + _WAIT_FOR_TOOLS_SECONDS
    with suppress(Exception):  # the leases then lapse instead
        while await arun_db(_release_leases, worker, spare_tools=worker.loop.time() < give_up_at):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    await worker.aclose()


def _stop_at_exit() -> None:
    """Stops a worker whose loop is not on the thread that exits, as under WSGI and `runserver`."""
    if (worker := current_worker.serving) and worker.loop.is_running():
        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(stop_serving(), worker.loop).result(_WAIT_FOR_TOOLS_SECONDS * 2)


def _release_leases(worker: Worker, *, spare_tools: bool) -> bool:
    """Gives up this worker's leases, and returns whether it kept any for a tool's sake."""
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


async def _delete_expired(worker: Worker, sweeper: Sweeper) -> None:
    if worker.accepting:
        await arun_in_housekeeping_thread(sweeper.delete_expired_rows)


async def _index_if_due(worker: Worker, indexer: Indexer) -> None:
    if worker.accepting and indexer.is_due:
        await arun_in_housekeeping_thread(indexer.work, "indexing")


async def _warm_up(worker: Worker) -> None:
    """Builds the providers, so that the first visitor does not wait. A failure shows on the first turn."""
    with suppress(Exception):
        for alias in config().models:
            await worker.providers.provider(alias)


def _forget_parent() -> None:
    current_worker.serving = None
    hub.notify_other_processes = lambda conversation_id: None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
