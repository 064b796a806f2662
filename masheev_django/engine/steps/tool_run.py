"""Runs a claimed call's tool, and stores its progress and its result."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ...errors import NotFound
from ...models import Conversation, ToolCall
from ...tools import Result
from ..base.telemetry import Outcome, TurnSpan
from ..base.threads import arun_db, arun_db_with_retry, run_db_with_retry
from ..flows.client_calls import emit_progress
from ..flows.cookies import counts_on_cookies, record_view_result, save_cookies
from ..state.base import Transition
from ..state.calls import record_result
from ..state.recovery import record_cancellation
from ..state.transition import transition
from .authorize import Authorization
from .browser_cookies import browser_may_answer, meet_browser

_PROGRESS_PAUSE_SECONDS = 0.1
_AT_ONCE_SECONDS = 1  # a start within this is never late, however short the timeout


class ToolRun:
    def __init__(
        self,
        conversation: Conversation,
        call: ToolCall,
        span: TurnSpan | None,
        spawn: Callable[[Callable[[], Coroutine[Any, Any, None]]], None],
    ) -> None:
        """`spawn` starts a coroutine on the worker's loop, from any thread."""
        self._conversation, self._call = conversation, call
        self._span, self._spawn = span, spawn
        self._progress: str | None = None
        self._reporting = False

    def run(self, allowed: Authorization) -> Callable[[], Awaitable[None]] | None:
        """Returns what is left to do, if the result must wait until the browser has the call's cookies."""
        with self._traced() as outcome:
            result = allowed.run()
            _note_failure(outcome, result)
        if (cookies := allowed.ctx.cookie_jar) and cookies.changes and not cookies.is_signed_out:
            run_db_with_retry(save_cookies, self._call, cookies, result)
            if browser_may_answer(cookies) and counts_on_cookies(self._call, cookies, result):
                return partial(self._record_once_delivered, allowed, result)
        run_db_with_retry(self._record, allowed, result)
        return None

    async def _record_once_delivered(self, allowed: Authorization, result: Result) -> None:
        await meet_browser(self._conversation, self._call, [])
        await arun_db_with_retry(self._record, allowed, result)

    async def arun(self, allowed: Authorization, claimed_at: float) -> None:
        """Starts no tool after its timeout, and cancels one then only if being left half done is harmless."""
        resolved, tool = allowed.resolved, allowed.resolved.tool
        seconds = resolved.timeout if tool.read_only or tool.idempotent else None
        start_by = claimed_at + max(resolved.timeout or math.inf, _AT_ONCE_SECONDS)
        with self._traced() as outcome:
            result = await resolved.toolset.arun(tool, allowed.ctx, allowed.arguments, seconds, start_by)
            _note_failure(outcome, result)
        await arun_db_with_retry(self._record, allowed, result)

    def report(self, message: str) -> None:
        """Only the newest note is kept, so a tool may report as often as it likes."""
        self._progress = message
        if not self._reporting:
            self._reporting = True
            self._spawn(self._send_progress)

    @contextmanager
    def _traced(self) -> Iterator[Outcome]:
        span = self._span or TurnSpan(self._conversation)
        with span.tool_call(self._call) as outcome:
            yield outcome
        if span is not self._span:
            span.end()

    def _record(self, allowed: Authorization, result: Result | None) -> None:
        with transition(self._conversation.pk) as t:
            if call := t.call(self._call.pk):
                self._flush_progress(t, call)
                if result is not None and (cookies := allowed.ctx.cookie_jar):
                    record_view_result(t, call, cookies, allowed.ctx.session, result)
                elif result is not None:
                    record_result(t, call, result)
                elif call.attempts == self._call.attempts + 1:  # or else another attempt has begun
                    record_cancellation(t, call)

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


def _note_failure(outcome: Outcome, result: Result | None) -> None:
    if result is None:
        outcome.failed("timeout")
    elif not result["success"]:
        outcome.failed("tool_error")
