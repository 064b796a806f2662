"""Runs a server tool with the visitor's language, time zone and session."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from contextvars import Context, copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.conf import settings
from django.urls import get_script_prefix, set_script_prefix
from django.utils import timezone, translation

from ...conf import config
from ..context import ToolContext, Visit
from ..declaring.server import Tool
from ..exceptions import ToolError
from ..results.conversion import FAILED, Result, failure
from ..time_zones import find_zone
from .django_session import SessionChanges

logger = logging.getLogger("masheev.tools")

T = TypeVar("T")

_SESSION_LOST = "The tool ran, but its changes to the visitor's session were lost. Do not repeat it."
_TOO_LATE = "The tool %s was not run: its timeout passed first. Does an async tool block, or AROUND_TOOL?"


@contextmanager
def localised(visit: Visit) -> Iterator[None]:
    """Activates the visitor's language, time zone and script prefix."""
    prefix = get_script_prefix()
    language = visit.language or translation.get_language() or settings.LANGUAGE_CODE
    with translation.override(language), timezone.override(find_zone(visit.time_zone)):
        set_script_prefix(visit.script_name or prefix)
        try:
            yield
        finally:
            set_script_prefix(prefix)


@contextmanager
def visitor_scope(ctx: ToolContext) -> Iterator[None]:
    """Activates the visitor's locale, and enters the site's `AROUND_TOOL` hook."""
    around = config().around_tool
    with localised(ctx.visit), around(ctx) if around else nullcontext():
        yield


@dataclass(slots=True)
class _Call:
    result: Result
    may_run: bool = False  # or else it failed, or `AROUND_TOOL` refused it, before it began


@contextmanager
def _call_scope(tool: Tool, ctx: ToolContext) -> Iterator[_Call]:
    """Enters `visitor_scope`, turns any exception into the result, and saves the session's changes.

    `AROUND_TOOL` sees the tool's exception first, so that a transaction can roll back.
    """
    call = _Call(failure(FAILED))  # which stands if AROUND_TOOL swallows an exception
    try:
        changes = SessionChanges(ctx.session)
        try:
            with visitor_scope(ctx):
                call.may_run = True
                yield call
        except ToolError as error:
            with localised(ctx.visit):
                call.result = failure(error)
    except (Exception, SystemExit, asyncio.CancelledError):
        logger.exception("The tool %s failed.", tool.name)
        call.result = failure(tool.crash_text if call.may_run else FAILED)
    else:
        try:
            changes.save()
        except Exception:
            logger.exception("The session could not be saved after the tool %s.", tool.name)
            call.result = failure(_SESSION_LOST)
    if not call.may_run:
        yield call


def run_scoped(tool: Tool, ctx: ToolContext, parsed: dict[str, Any]) -> Result:
    """Runs a tool in `visitor_scope`, saves its changes to the session, and never raises."""
    with _call_scope(tool, ctx) as call:
        if call.may_run:
            call.result = tool.run(ctx, parsed)
    return call.result


async def arun_scoped(
    tool: Tool, ctx: ToolContext, parsed: dict[str, Any], seconds: float | None, start_by: float
) -> Result | None:
    """`run_scoped` for an async tool.

    It has no result if it is cancelled after `seconds`, or if `time.monotonic()` passes `start_by` first.
    """
    timeout, returned = asyncio.timeout(seconds), False
    async with _entered_on_a_thread(_call_scope(tool, ctx)) as call:
        if call.may_run and time.monotonic() > start_by:
            logger.error(_TOO_LATE, tool.name)
            return None
        if call.may_run:
            try:
                async with timeout:
                    call.result, returned = await tool.arun(ctx, parsed), True
            except TimeoutError as error:
                if timeout.expired():
                    error.add_note(f"It was cancelled at its timeout of {seconds} seconds.")
                raise
    return None if timeout.expired() and not returned else call.result


@asynccontextmanager
async def _entered_on_a_thread(manager: AbstractContextManager[T]) -> AsyncIterator[T]:
    """Enters and leaves a context manager where the ORM runs. The block sees the variables that it sets."""

    def enter() -> tuple[Context, T]:
        # `sync_to_async` makes a new context each time, but a variable can be reset only where it was set.
        context = copy_context()
        entered = context.run(manager.__enter__)
        for variable, value in context.items():
            variable.set(value)
        return context, entered

    context, entered = await sync_to_async(enter)()
    async with AsyncExitStack() as stack:
        stack.push_async_exit(sync_to_async(lambda *raised: context.run(manager.__exit__, *raised)))
        yield entered
