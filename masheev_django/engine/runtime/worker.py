"""Runs the model calls and tools of the conversations whose lease it holds, on one event loop."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from django.utils import timezone

from ...errors import NotFound
from ...models import Conversation, ToolCall
from ..base import compiled_sql, current_worker
from ..base.db import write_transaction
from ..base.db_queue import Payer, on_behalf_of
from ..base.hub import Commit, Draft, hub
from ..base.telemetry import TurnSpan
from ..base.threads import DATABASE_DOWN, DATABASE_UNUSABLE, arun_db, describe_database_error
from ..completion.provider_pool import ProviderPool
from ..limits.payers import payer_of
from ..state.leases import LEASE, LeaseLost
from ..state.ordering import startable
from ..state.transition import tick
from ..steps.model_call import ModelCallStep
from ..steps.tool_call import ToolCallStep
from ..steps.visitor_lock import VisitorLocks

logger = logging.getLogger("masheev.engine")

_UPKEEP_SECONDS = 0.5
_RENEW_WITH = LEASE * 2 / 3


@dataclass(slots=True)
class Run:
    """What this worker is doing under one lease."""

    conversation: Conversation
    span: TurnSpan
    payer: Payer
    model_step: ModelCallStep | None = None
    model_task: asyncio.Task[None] | None = None
    started_calls: set[tuple[UUID, int]] = field(default_factory=set)
    stored_text: str = ""

    def has_begun(self, call: ToolCall) -> bool:
        return (call.pk, call.round) in self.started_calls


class Worker:
    """Starts and cancels steps. It keeps no state that matters: each commit says what there is to do."""

    def __init__(self, context: contextvars.Context) -> None:
        self.id = uuid4()
        self.accepting = True
        self.loop = asyncio.get_running_loop()
        self.providers = ProviderPool()
        self.runs: dict[UUID, Run] = {}
        self.visitor_locks = VisitorLocks()
        self.idle = asyncio.Event()
        self.idle.set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._context = context
        context.run(current_worker.temporary.set, self)

    def is_running(self, conversation_id: UUID) -> bool:
        return conversation_id in self.runs

    def on_commit(self, commit: Commit) -> None:
        """Takes up the work that a transition left to do. Any thread may call it."""
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self._start_work, commit)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        # Not the caller's context: a request's holds executors that die with the request.
        task = self.loop.create_task(work, context=self._context.copy())
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def spawn_from_any_thread(self, start: Callable[[], Coroutine[Any, Any, None]]) -> None:
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(lambda: self.spawn(start()))

    def drop(self, conversation_id: UUID) -> None:
        """Stops the model. Tools cannot be stopped, and report late."""
        if run := self.runs.pop(conversation_id, None):
            run.span.end()
            if run.model_task:
                run.model_task.cancel()
        if not self.runs:
            self.idle.set()

    async def aclose(self) -> None:
        self.accepting = False
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=1)
        await self.providers.aclose()

    def _start_work(self, commit: Commit) -> None:
        conversation = commit.conversation
        run = self.runs.get(conversation.pk)
        if run and conversation.version <= run.conversation.version:
            return  # threads may report out of order
        if run and (conversation.lease_owner != self.id or conversation.fence != run.conversation.fence):
            self.drop(conversation.pk)
        # Work that was dropped half done is not picked up again here: its lease must lapse first.
        if not (commit.took_lease or conversation.pk in self.runs):
            return
        run = self.runs.get(conversation.pk)
        if run is None:
            # Without a session, staff or a deadline has started the work, which the visitor cannot repeat.
            payer = payer_of(commit.session) if commit.session else Payer(conversation.visitor)
            run = self.runs[conversation.pk] = Run(conversation, TurnSpan(conversation), payer)
        elif run.span.turn_id != conversation.turn_id:
            run.span.end()
            run.span = TurnSpan(conversation)
        run.conversation = conversation
        self.idle.clear()

        if run.model_step and run.model_task and conversation.draft_id not in run.model_step.draft_ids:
            run.model_task.cancel()
            run.model_step = run.model_task = None
        if not self.accepting:
            return
        if conversation.draft_id and run.model_step is None:
            run.model_step = ModelCallStep(commit, self.providers, run.span)
            run.model_task = self.spawn(self._guarded(run, run.model_step))
        for call in startable(commit.open_calls, run.has_begun):
            if not run.has_begun(call):
                run.started_calls.add((call.pk, call.round))
                self.spawn(self._guarded(run, ToolCallStep(self, conversation, call, span=run.span)))

    async def _guarded(self, run: Run, step: ModelCallStep | ToolCallStep) -> None:
        conversation_id = run.conversation.pk
        try:
            with on_behalf_of(run.payer):
                await step.run()
        except (LeaseLost, NotFound):
            pass  # whoever changed the conversation has decided what comes next
        except Exception as error:
            # The lease now lapses, and the conversation is recovered as it would be after a crash.
            trace = not isinstance(error, DATABASE_DOWN)
            logger.error(
                "Gave up on a turn: %r", error, exc_info=trace, extra={"conversation": str(conversation_id)}
            )
            if self.runs.get(conversation_id) is run:
                self.drop(conversation_id)

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("A background task failed.", exc_info=error)


async def repeat_every(seconds: float, job: Callable[[], Awaitable[object]]) -> None:
    """Repeats a job for ever. A spell of failures is logged once."""
    failing = False
    while True:
        await asyncio.sleep(seconds)
        try:
            await job()
            failing = False
        except Exception as error:
            if not failing and isinstance(error, DATABASE_UNUSABLE):
                logger.warning("%s", describe_database_error(error))
            elif not failing:
                logger.warning("A periodic job failed: %r", error, exc_info=True)
            failing = True


async def run_upkeep(worker: Worker) -> None:
    """Stores drafts, renews leases and locks, and looks for others' changes, while the worker lives."""
    locks_renewed = time.monotonic()

    async def once() -> None:
        nonlocal locks_renewed
        if worker.runs:
            for gone in await arun_db(_check_runs, list(worker.runs.values())):
                worker.drop(gone)
        if worker.visitor_locks.held and time.monotonic() - locks_renewed > LEASE.total_seconds() / 5:
            locks_renewed = time.monotonic()
            for lock in list(worker.visitor_locks.held):
                await arun_db(lock.renew)

    await repeat_every(_UPKEEP_SECONDS, once)


def _check_runs(runs: list[Run]) -> list[UUID]:
    """Stores drafts and renews leases, and returns the conversations that no longer exist."""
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
                tick(known.pk)
            except NotFound:
                gone.append(known.pk)
    return gone


def _store_drafts(runs: list[Run]) -> None:
    """Stores streamed text, which readers in other processes follow, and a stop from there keeps."""
    grown: list[tuple[Run, Draft]] = [
        (run, draft)
        for run in runs
        if (draft := hub.drafts.get(run.conversation.pk)) and draft.text is not run.stored_text
    ]
    if not grown:
        return
    # In a fixed order, so that this cannot deadlock with a worker that believes it holds the same leases.
    grown.sort(key=lambda pair: pair[0].conversation.pk)
    with write_transaction():
        for run, draft in grown:
            text = {"draft": draft.text, "updated_at": timezone.now()}
            compiled_sql.update(
                Conversation, run.conversation.pk, text, fence=run.conversation.fence, draft_id=draft.id
            )
    for run, draft in grown:
        run.stored_text = draft.text
        hub.notify_other_processes(run.conversation.pk)
