"""Takes one call from ready to its next state: refused, awaiting approval, offered, or run."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Protocol

from ...errors import NotFound
from ...models import CallKind, CallState, Conversation, ToolCall
from ...tools import Result, WorkingJar
from ..base import broker
from ..base.telemetry import TurnSpan
from ..base.threads import arun_db, arun_in_tool_thread, run_db_with_retry
from ..flows.client_calls import emit_progress
from ..flows.cookies import save_cookies
from ..state import outcomes
from ..state.base import Transition
from ..state.calls import announce_call, move_call, record_result, refuse_call, request_approval
from ..state.leases import LEASE, LeaseLost, check_fence
from ..state.ordering import must_wait
from ..state.transition import transition
from ..toolsets.available import ResolvedTool, find_server_tool
from .authorize import Authorization, Refused, authorize, load_call_context
from .visitor_lock import VisitorLock, VisitorLockLost

_SPEAKER_FIRST_SECONDS = 3  # after this, any of the visitor's pages may take a client call
_WORKER_PICKUP_SECONDS = 3600
_LOCK_POLL_SECONDS = 0.1
_LOCK_PATIENCE_SECONDS = 120
_START_PATIENCE_SECONDS = 150
_PROGRESS_PAUSE_SECONDS = 0.1


class ClaimInDoubt(Exception):
    """Nobody may be running a claimed call, so the lease must lapse and recovery must decide."""


class StepRunner(Protocol):
    """What a step needs of the worker that runs it."""

    loop: asyncio.AbstractEventLoop
    visitor_locks: set[VisitorLock]

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]: ...

    def spawn_from_any_thread(self, start: Callable[[], Coroutine[Any, Any, None]]) -> None: ...


class ToolCallStep:
    def __init__(
        self,
        worker: StepRunner,
        conversation: Conversation,
        call: ToolCall,
        *,
        from_broker: bool = False,
        span: TurnSpan | None = None,
    ) -> None:
        """`from_broker` says that the call came from the broker, to a background worker that has no lease."""
        self._worker = worker
        self._conversation = conversation
        self._call = call
        self._from_broker = from_broker
        self._span = span
        self._lock = VisitorLock(conversation.visitor)
        self._client_arguments: dict[str, Any] | None = None  # as they passed the page's schema
        self._progress: str | None = None
        self._reporting = False
        self._started = time.monotonic()

    async def run(self) -> None:
        worker = self._worker
        overdue = worker.loop.call_later(_START_PATIENCE_SECONDS, lambda: worker.spawn(self._give_up()))
        try:
            while not await arun_in_tool_thread(self._try):  # noqa: ASYNC110 - the lock is a row
                await asyncio.sleep(_LOCK_POLL_SECONDS)
        finally:
            overdue.cancel()

    async def _give_up(self) -> None:
        """Tools that hang keep their threads, and may leave none. A call that has started is not affected."""
        result = outcomes.not_run(outcomes.SERVER_BUSY)
        with suppress(LeaseLost, NotFound, VisitorLockLost, ClaimInDoubt):
            await arun_db(self._change, lambda t, call: refuse_call(t, call, result))

    def _try(self) -> bool:
        """Takes the call on, or returns `False` if its visitor is locked. One thread does it all, so that
        a late result is still stored.
        """
        try:
            if not ((tool := find_server_tool(self._call.name)) and tool.conditional):
                self._proceed()
            elif run_db_with_retry(self._lock.enter):
                return self._proceed_alone()
            elif time.monotonic() - self._started < _LOCK_PATIENCE_SECONDS:
                return False
            else:
                raise Refused(outcomes.not_run(outcomes.VISITOR_BUSY))
        except Refused as refusal:
            result, voided = refusal.result, refusal.voided
            self._change(lambda t, call: refuse_call(t, call, result, voided))
        return True

    def _proceed_alone(self) -> bool:
        self._worker.visitor_locks.add(self._lock)
        try:
            self._proceed()
        except VisitorLockLost:
            return False
        finally:
            self._worker.visitor_locks.discard(self._lock)
            run_db_with_retry(self._lock.leave)
        return True

    def _proceed(self) -> None:
        # Under the visitor's lock, so that a rule sees the user and the session as the last call left them.
        context = run_db_with_retry(load_call_context, self._conversation, self._call, self._report)
        allowed = authorize(context, self._call)
        resolved = allowed.resolved
        if resolved.kind != self._call.kind:
            raise Refused(outcomes.not_run(outcomes.NOT_AVAILABLE))
        if resolved.kind == CallKind.CLIENT:
            self._client_arguments = allowed.arguments
        if ask := allowed.ask:
            self._change(lambda t, call: request_approval(t, call, ask))
        elif resolved.kind == CallKind.CLIENT:
            self._move(resolved, CallState.OFFERED, _SPEAKER_FIRST_SECONDS)
        elif resolved.kind == CallKind.BACKGROUND and not self._from_broker:
            # Sent first: if we die in between it is sent again, and the claim lets only one delivery run.
            if not broker.enqueue(self._call):
                raise Refused(outcomes.not_run(outcomes.NO_WORKER))
            self._move(resolved, CallState.OFFERED, _WORKER_PICKUP_SECONDS)
        else:
            seconds = resolved.timeout
            if self._from_broker:  # `run_background_call` puts this off for as long as its process lives
                seconds = min(seconds or math.inf, LEASE.total_seconds())
            if self._move(resolved, CallState.RUNNING, seconds):
                self._execute(allowed)

    def _execute(self, allowed: Authorization) -> None:
        span = self._span or TurnSpan(self._conversation)
        with span.tool_call(self._call) as outcome:
            result = allowed.run()
            if not result["success"]:
                outcome.failed("tool_error")
        if span is not self._span:
            span.end()
        run_db_with_retry(self._record, result, allowed.ctx.cookie_jar)

    def _move(self, resolved: ResolvedTool, state: CallState, seconds: float | None) -> bool:
        """Starts or offers the call. Returns `False` if it has gone back in line instead."""
        moved = False

        def apply(t: Transition, call: ToolCall) -> None:
            nonlocal moved
            now_writes = call.read_only and not resolved.tool.read_only  # since a deploy
            moved = not (now_writes or must_wait(call, t.open_calls))
            if not moved:
                call.read_only = False
                move_call(t, call, CallState.READY)
                return
            call.timeout, call.idempotent = resolved.timeout, resolved.tool.idempotent
            move_call(t, call, state, seconds=seconds)
            announce_call(t, call)

        self._change(apply)
        return moved

    def _change(self, apply: Callable[[Transition, ToolCall], Any]) -> None:
        """Changes the call, but only if it is exactly as it was when it was authorized. This is the claim."""

        tries = 0

        def job() -> None:
            nonlocal tries
            tries += 1
            with transition(self._conversation.pk) as t:
                if not self._from_broker:
                    check_fence(t, self._conversation.fence)
                call = t.call(self._call.pk)
                unclaimed = (CallState.READY, CallState.OFFERED) if self._from_broker else (CallState.READY,)
                if call is None or call.state not in unclaimed or call.round != self._call.round:
                    # After an outage, the change may be our own, committed but never confirmed.
                    raise LeaseLost if tries == 1 else ClaimInDoubt
                if self._lock in self._worker.visitor_locks and not self._lock.renew():
                    raise VisitorLockLost
                if self._client_arguments is not None:
                    call.arguments = self._client_arguments
                apply(t, call)

        run_db_with_retry(job)

    def _record(self, result: Result, cookies: WorkingJar | None) -> None:
        with transition(self._conversation.pk) as t:
            if call := t.call(self._call.pk):
                self._flush_progress(t, call)
                save_cookies(call.session_id, cookies)
                record_result(t, call, result)

    def _report(self, message: str) -> None:
        """Only the newest note is kept, so a tool may report as often as it likes."""
        self._progress = message
        if not self._reporting:
            self._reporting = True
            self._worker.spawn_from_any_thread(self._send_progress)

    async def _send_progress(self) -> None:
        def job() -> None:
            with suppress(NotFound), transition(self._conversation.pk) as t:
                if call := t.call(self._call.pk):
                    self._flush_progress(t, call)

        try:
            while self._progress is not None:
                await arun_db(job)
                await asyncio.sleep(_PROGRESS_PAUSE_SECONDS)
        finally:
            self._reporting = False

    def _flush_progress(self, t: Transition, call: ToolCall) -> None:
        message, self._progress = self._progress, None
        if message is not None:
            emit_progress(t, call, message)
