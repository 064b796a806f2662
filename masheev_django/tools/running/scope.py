"""Runs a server tool with the visitor's language, time zone and session."""

import logging
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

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


def run_scoped(tool: Tool, ctx: ToolContext, parsed: dict[str, Any]) -> Result:
    """Runs a tool in `visitor_scope`, saves its changes to the session, and never raises.

    `AROUND_TOOL` sees the tool's exception first, so that a transaction can roll back.
    """
    result = failure(FAILED)  # stands if AROUND_TOOL swallows an exception
    try:
        changes = SessionChanges(ctx.session)
        try:
            with visitor_scope(ctx):
                result = tool.run(ctx, parsed)
        except ToolError as error:
            with localised(ctx.visit):
                result = failure(error)
    except (Exception, SystemExit, CancelledError):
        logger.exception("The tool %s failed.", tool.name)
        return failure(FAILED)
    try:
        changes.save()
    except Exception:
        logger.exception("The session could not be saved after the tool %s.", tool.name)
        return failure("The tool ran, but its changes to the visitor's session were lost. Do not repeat it.")
    return result
