"""A worker's chores while it runs turns: storing drafts, renewing leases, and noticing others' changes."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from uuid import UUID

from django.utils import timezone

from ..errors import NotFound
from ..models import Conversation
from . import sql
from .database import writing
from .hub import Draft, hub
from .leases import LEASE
from .locking import nudge
from .threads import DATABASE_ADVICE, DATABASE_UNUSABLE, in_db
from .worker import Run, Worker

logger = logging.getLogger("masheev.engine")

_TICK_SECONDS = 0.5
_RENEW_WITH = LEASE * 2 / 3


async def every(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    """Repeats a chore for ever. A spell of failures is logged once."""
    failing = False
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
            failing = False
        except Exception as error:
            if not failing:
                expected = isinstance(error, DATABASE_UNUSABLE)
                logger.warning(
                    DATABASE_ADVICE if expected else "A chore failed: %r", error, exc_info=not expected
                )
            failing = True


async def keep_up(worker: Worker) -> None:
    gates_renewed = time.monotonic()

    async def tick() -> None:
        nonlocal gates_renewed
        if worker.runs:
            for gone in await in_db(_tend, list(worker.runs.values())):
                worker.drop(gone)
        if worker.gates and time.monotonic() - gates_renewed > LEASE.total_seconds() / 5:
            gates_renewed = time.monotonic()
            for gate in list(worker.gates):
                await in_db(gate.renew)

    await every(_TICK_SECONDS, tick)


def _tend(runs: list[Run]) -> list[UUID]:
    """Returns the conversations that no longer exist."""
    _store_drafts(runs)
    stored = Conversation.objects.filter(pk__in=[run.conversation.pk for run in runs])
    versions = dict(stored.values_list("pk", "version"))
    now, gone = timezone.now(), []
    for run in runs:
        known = run.conversation
        assert known.lease_until and known.due_at
        if (
            versions.get(known.pk) != known.version
            or known.due_at <= now
            or known.lease_until - now < _RENEW_WITH
        ):
            try:
                nudge(known.pk)
            except NotFound:
                gone.append(known.pk)
    return gone


def _store_drafts(runs: list[Run]) -> None:
    """Readers in other processes follow the stored text, and a stop that comes from there keeps it."""
    grown: list[tuple[Run, Draft]] = [
        (run, draft)
        for run in runs
        if (draft := hub.drafts.get(run.conversation.pk)) and draft.text is not run.stored_text
    ]
    if not grown:
        return
    # In a fixed order, so that this cannot deadlock with a worker that believes it holds the same leases.
    grown.sort(key=lambda pair: pair[0].conversation.pk)
    with writing():
        for run, draft in grown:
            text = {"draft": draft.text, "updated_at": timezone.now()}
            sql.update(
                Conversation, run.conversation.pk, text, fence=run.conversation.fence, draft_id=draft.id
            )
    for run, draft in grown:
        run.stored_text = draft.text
        hub.ring_others(run.conversation.pk)
