"""The engine's own tools."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, cast
from uuid import UUID

from ...models import DeskEventKind, Inbox
from ...tools import HANDOFF_TOOL, BaseTool, Result, ToolContext
from ..base.threads import run_db_with_retry
from ..state.handoff import ask_for_a_person
from ..state.transition import transition
from .base import Toolset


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
    parameters = {"type": "object", "properties": {}}

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {}  # a reason that the model adds unasked must not keep a visitor from a person

    def allows(self, ctx: ToolContext) -> bool:
        return ctx.inbox.handoff_allowed

    def run(self, ctx: ToolContext, arguments: dict[str, Any]) -> Result:
        run_db_with_retry(_request_handoff, ctx.conversation.pk)
        return {"success": True, "data": "The chat was passed to staff. Say that a person will reply here."}


def _request_handoff(conversation_id: UUID) -> None:
    with transition(conversation_id) as t:
        ask_for_a_person(t, DeskEventKind.PASSED)


class BuiltInToolset(Toolset):
    name = "the built-in tools"
    _tools = (AskForAPerson(),)

    def all(self) -> Collection[BaseTool]:
        return self._tools

    def starts_on(self, tool: BaseTool, inbox: Inbox) -> bool:
        return True

    def run(self, tool: BaseTool, ctx: ToolContext, arguments: dict[str, Any]) -> Result:
        return cast(BuiltInTool, tool).run(ctx, arguments)
