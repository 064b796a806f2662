"""The engine's own tools."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, cast
from uuid import UUID

from django.utils import translation
from django.utils.text import Truncator

from ...models import DeskEventKind, Inbox
from ...tools import HANDOFF_TOOL, BaseTool, Result, ToolContext
from ...tools.time_zones import find_zone
from ..base.threads import run_db_with_retry
from ..state.handoff import ask_for_a_person
from ..state.transition import transition
from ..state.waiting import availability
from .base import Toolset

_MOST_CHARS = {"reason": 200, "summary": 1500}


class BuiltInTool(BaseTool):
    """A tool that runs no site code, and so runs outside `AROUND_TOOL`."""

    @abstractmethod
    def run(self, ctx: ToolContext, arguments: dict[str, Any]) -> Result: ...


class AskForAPerson(BuiltInTool):
    name = HANDOFF_TOOL
    idempotent = True
    description = (
        "Pass this chat to a human. "
        "Only when the user asks for one, or has a complaint that no tool can settle."
    )
    parameters = {
        "type": "object",
        "properties": {
            "reason": {"type": "string", "description": "Why, in a few words."},
            "summary": {"type": "string", "description": "The chat so far, for staff."},
        },
    }

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Refuses nothing, since a badly written reason must not keep a visitor from a person."""
        return {
            name: Truncator(value.strip()).chars(most)[:most]
            for name, most in _MOST_CHARS.items()
            if isinstance(value := arguments.get(name), str)
        }

    def allows(self, ctx: ToolContext) -> bool:
        return ctx.inbox.handoff_allowed

    def run(self, ctx: ToolContext, arguments: dict[str, Any]) -> Result:
        run_db_with_retry(_request_handoff, ctx.conversation.pk, arguments)
        return {"success": True, "data": _what_to_expect(ctx)}


def _what_to_expect(ctx: ToolContext) -> str:
    """Never says that staff have been told: a mail is sent later, if at all, and may fail."""
    if ctx.conversation.is_trial:
        return "This is a trial chat, so no person will come. Say that a real chat would now wait for staff."
    opening = availability.next_opening(ctx.inbox)
    with translation.override("en"):
        when = availability.when_staff_answer(opening, find_zone(ctx.visit.time_zone))
    unannounced = (
        "" if ctx.inbox.notify_emails else " Nobody was alerted, so do not say that staff know of it."
    )
    return f"The chat now waits for a person.{unannounced} Tell the user that, and this: {when}"


def _request_handoff(conversation_id: UUID, for_staff: dict[str, str]) -> None:
    with transition(conversation_id) as t:
        ask_for_a_person(t, DeskEventKind.PASSED, **for_staff)


class BuiltInToolset(Toolset):
    name = "the built-in tools"
    _tools = (AskForAPerson(),)

    def all(self) -> Collection[BaseTool]:
        return self._tools

    def starts_on(self, tool: BaseTool, inbox: Inbox) -> bool:
        return True

    def run(self, tool: BaseTool, ctx: ToolContext, arguments: dict[str, Any]) -> Result:
        return cast(BuiltInTool, tool).run(ctx, arguments)
