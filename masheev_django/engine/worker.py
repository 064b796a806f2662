"""Runs the model calls and tools of the conversations whose lease it holds, on one event loop."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from ..errors import NotFound
from ..models import CallState, Conversation
from . import current
from .call_step import CallStep
from .gates import Gate
from .hub import Change
from .leases import LeaseLost
from .model_pool import ModelPool
from .model_step import ModelStep
from .telemetry import TurnSpan
from .threads import DATABASE_DOWN

logger = logging.getLogger("masheev.engine")


@dataclass(slots=True)
class Run:
    """What this worker is doing under one lease."""

    conversation: Conversation
    span: TurnSpan
    model_step: ModelStep | None = None
    model_task: asyncio.Task[None] | None = None
    started_calls: set[tuple[UUID, int]] = field(default_factory=set)
    stored_text: str = ""


class Worker:
    """It keeps no state that matters: each committed change says in full what there is to do."""

    def __init__(self, context: contextvars.Context) -> None:
        self.id = uuid4()
        self.accepting = True
        self.loop = asyncio.get_running_loop()
        self.models = ModelPool()
        self.runs: dict[UUID, Run] = {}
        self.gates: set[Gate] = set()  # those that a tool of ours is inside
        self.idle = asyncio.Event()
        self.idle.set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._context = context
        context.run(current.temporary.set, self)

    def is_running(self, conversation_id: UUID) -> bool:
        return conversation_id in self.runs

    def notice(self, change: Change) -> None:
        """Any thread may call this."""
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self._follow, change)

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
        await self.models.aclose()

    def _follow(self, change: Change) -> None:
        conversation = change.conversation
        run = self.runs.get(conversation.pk)
        if run and conversation.version <= run.conversation.version:
            return  # threads may report out of order
        if run and (conversation.lease_owner != self.id or conversation.fence != run.conversation.fence):
            self.drop(conversation.pk)
        # Work that was dropped half done is not picked up again here: its lease must lapse first.
        if not (change.took_lease or conversation.pk in self.runs):
            return
        run = self.runs.get(conversation.pk)
        if run is None:
            run = self.runs[conversation.pk] = Run(conversation, TurnSpan(conversation))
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
            run.model_step = ModelStep(conversation, self.models, run.span)
            run.model_task = self.spawn(self._guarded(run, run.model_step))
        for call in change.open_calls:
            if call.state == CallState.READY and (call.pk, call.round) not in run.started_calls:
                run.started_calls.add((call.pk, call.round))
                self.spawn(self._guarded(run, CallStep(self, conversation, call, span=run.span)))

    async def _guarded(self, run: Run, step: ModelStep | CallStep) -> None:
        conversation_id = run.conversation.pk
        try:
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
