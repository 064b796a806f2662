"""Takes one call from ready to its next state: refused, awaiting approval, offered, or run."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from asgiref.sync import async_to_sync

from ...errors import NotFound
from ...models import CallKind, CallState, Conversation, ToolCall
from ..base import broker
from ..base.site_code.pools import arun_in_tool_thread, start_async_tool
from ..base.telemetry import TurnSpan
from ..base.threads import arun_db_with_retry, inline, run_db_with_retry
from ..limits.thread_shares import thread_share
from ..state import outcomes
from ..state.base import Transition
from ..state.calls import announce_call, finish_call, move_call, refuse_call, request_approval
from ..state.leases import LEASE, LeaseLost, check_fence
from ..state.ordering import must_wait
from ..state.transition import transition
from ..toolsets.available import ResolvedTool, find_server_tool
from .authorize import (
    Authorization,
    CallContext,
    Refused,
    Repeated,
    authorize,
    cookie_paths,
    load_call_context,
)
from .browser_cookies import browser_may_answer, meet_browser
from .tool_run import ToolRun
from .visitor_lock import VisitorBusy, VisitorLock, VisitorLockLost, VisitorLocks

_SPEAKER_FIRST_SECONDS = 3  # after this, any of the visitor's pages may take a client call
_WORKER_PICKUP_SECONDS = 3600
_FRESH_SECONDS = 1
_START_PATIENCE_SECONDS = 150


class ClaimInDoubt(Exception):
    """Nobody may be running a claimed call, so the lease must lapse and recovery must decide."""


class StepRunner(Protocol):
    """What a step needs of the worker that runs it."""

    loop: asyncio.AbstractEventLoop
    visitor_locks: VisitorLocks

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]: ...

    def spawn_from_any_thread(self, start: Callable[[], Coroutine[Any, Any, None]]) -> None: ...


class ToolCallStep:
    """Authorizes one ready call, and then asks for its approval, offers it, or claims and runs it."""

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
        self._run = ToolRun(conversation, call, span, worker.spawn_from_any_thread)
        self._lock = VisitorLock(conversation.visitor)
        self._needs_lock = bool((tool := find_server_tool(call.name)) and tool.conditional)
        self._client_arguments: dict[str, Any] | None = None  # as they passed the page's schema
        self._claimed_at = 0.0

    async def run(self) -> None:
        worker = self._worker
        overdue = worker.loop.call_later(_START_PATIENCE_SECONDS, lambda: worker.spawn(self._give_up()))
        try:
            await (self._take_on_alone() if self._needs_lock else self._take_on())
        finally:
            overdue.cancel()

    async def _give_up(self) -> None:
        """Fails a call that never got a thread, as when hung tools hold them all."""
        with suppress(LeaseLost, NotFound, ClaimInDoubt):
            await arun_db_with_retry(self._refusal(Refused(outcomes.not_run(outcomes.SERVER_BUSY))))

    async def _take_on_alone(self) -> None:
        """Under the visitor's lock, so that a rule sees the user and session as the last call left them."""
        try:
            while True:
                with suppress(VisitorLockLost):
                    async with self._worker.visitor_locks.take(self._lock):
                        return await self._take_on()
        except VisitorBusy:
            await arun_db_with_retry(self._refusal(Refused(outcomes.not_run(outcomes.VISITOR_BUSY))))

    async def _take_on(self) -> None:
        try:
            context = await arun_db_with_retry(self._load)
            if browser_may_answer(context.ctx.cookie_jar):
                context = await self._with_current_cookies(context)
        except Refused as refusal:
            if self._needs_lock:
                await arun_db_with_retry(self._leave_lock)
            await arun_db_with_retry(self._refusal(refusal))
            return
        job = partial(self._on_tool_thread, context, time.monotonic())
        if running := await arun_in_tool_thread(thread_share(context.ctx), job):
            await asyncio.shield(asyncio.wrap_future(running))

    async def _with_current_cookies(self, context: CallContext) -> CallContext:
        with suppress(Refused):  # `authorize` will say why
            job = partial(cookie_paths, context, self._call)
            paths = await arun_in_tool_thread(thread_share(context.ctx), job)
            await meet_browser(self._conversation, self._call, paths)
        return await arun_db_with_retry(self._load)

    def _load(self) -> CallContext:
        return load_call_context(self._conversation, self._call, self._run.report)

    def _on_tool_thread(self, context: CallContext, loaded_at: float) -> Future[None] | None:
        """Does all the rest, or starts an async tool that will, so that cancelling `run` loses no result."""
        running = None
        try:
            if time.monotonic() - loaded_at > _FRESH_SECONDS:  # it had to wait for this thread
                context = run_db_with_retry(self._load)
            allowed = self._claim(context)
            if allowed and not allowed.resolved.tool.is_async:
                if rest := self._run.run(allowed):
                    running = start_async_tool(thread_share(context.ctx), partial(self._finish, rest))
            elif allowed and inline.get():
                async_to_sync(self._run.arun)(allowed, self._claimed_at)
            elif allowed:
                rest = partial(self._run.arun, allowed, self._claimed_at)
                running = start_async_tool(thread_share(context.ctx), partial(self._finish, rest))
        except Refused as refusal:
            run_db_with_retry(self._refusal(refusal))
        finally:
            if self._needs_lock and not running:
                run_db_with_retry(self._leave_lock)
        return running

    async def _finish(self, rest: Callable[[], Awaitable[None]]) -> None:
        try:
            await rest()
        finally:
            if self._needs_lock:
                await arun_db_with_retry(self._leave_lock)

    def _leave_lock(self) -> None:
        self._worker.visitor_locks.held.discard(self._lock)
        self._lock.leave()

    def _claim(self, context: CallContext) -> Authorization | None:
        """Moves the call on, and returns it if it is to run here and now. Raises `Refused`."""
        allowed = authorize(context, self._call)
        resolved = allowed.resolved
        if resolved.kind != self._call.kind:
            raise Refused(outcomes.not_run(outcomes.NOT_AVAILABLE))
        if resolved.kind == CallKind.CLIENT:
            self._client_arguments = allowed.arguments
        if ask := allowed.ask:
            run_db_with_retry(
                self._change(lambda t, call: request_approval(t, call, ask), needs_lock=self._needs_lock)
            )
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
                return allowed
        return None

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
            self._claimed_at = time.monotonic()
            move_call(t, call, state, seconds=seconds)
            announce_call(t, call)

        run_db_with_retry(self._change(apply, needs_lock=self._needs_lock))
        return moved

    def _refusal(self, refusal: Refused) -> Callable[[], None]:
        def close(t: Transition, call: ToolCall) -> None:
            if isinstance(refusal, Repeated):
                finish_call(t, call, CallState.CANCELLED, refusal.result)
            else:
                refuse_call(t, call, refusal.result, refusal.voided)

        return self._change(close, needs_lock=False)

    def _change(
        self, apply: Callable[[Transition, ToolCall], Any], *, needs_lock: bool
    ) -> Callable[[], None]:
        """Returns a job that changes the call, but only if it is as it was when it was authorized."""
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
                if needs_lock and not self._lock.renew():
                    raise VisitorLockLost
                if self._client_arguments is not None:
                    call.arguments = self._client_arguments
                apply(t, call)

        return job
