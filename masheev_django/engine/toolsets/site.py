"""The tools that the site declares with `@tool` and `view_tool`."""

from collections.abc import Collection
from typing import Any, cast

from ...models import Inbox
from ...tools import BaseTool, Result, Tool, ToolContext, arun_scoped, registry, run_scoped
from .base import Toolset


class SiteToolset(Toolset):
    """Holds the tools that check a permission, or those that do not, so that a slow check spares the rest."""

    def __init__(self, *, checks_permission: bool) -> None:
        self.name = "the tools that check a permission" if checks_permission else "the site's tools"
        self._checks_permission = checks_permission

    def all(self) -> Collection[BaseTool]:
        return [tool for tool in registry.all() if tool.checks_permission == self._checks_permission]

    def get(self, name: str) -> BaseTool | None:
        tool = registry.get(name)
        return tool if tool and tool.checks_permission == self._checks_permission else None

    def starts_on(self, tool: BaseTool, inbox: Inbox) -> bool:
        return cast(Tool, tool).starts_on_in(inbox.slug)

    def run(self, tool: BaseTool, ctx: ToolContext, arguments: dict[str, Any]) -> Result:
        return run_scoped(cast(Tool, tool), ctx, arguments)

    async def arun(
        self,
        tool: BaseTool,
        ctx: ToolContext,
        arguments: dict[str, Any],
        seconds: float | None,
        start_by: float,
    ) -> Result | None:
        return await arun_scoped(cast(Tool, tool), ctx, arguments, seconds, start_by)
