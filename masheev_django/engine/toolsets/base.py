"""The interface that every source of tools has."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

from ...models import Inbox
from ...tools import BaseTool, Result, ToolContext


class Toolset(ABC):
    """One source of tools. The engine lists, finds and runs tools only through these methods."""

    name: str  # for the log

    @abstractmethod
    def all(self) -> Collection[BaseTool]:
        """Returns its tools at once, in an order that does not change."""

    def get(self, name: str) -> BaseTool | None:
        return next((tool for tool in self.all() if tool.name == name), None)

    def switch_name(self, tool: BaseTool) -> str:
        """Returns the name under which an inbox keeps its settings for a tool."""
        return tool.name

    @abstractmethod
    def starts_on(self, tool: BaseTool, inbox: Inbox) -> bool:
        """Tells whether a tool is on where no operator has switched it."""

    def run(self, tool: BaseTool, ctx: ToolContext, arguments: dict[str, Any]) -> Result:
        """Runs a claimed call, on a tool thread. It is not called for a tool that runs on the client."""
        raise NotImplementedError

    async def arun(
        self,
        tool: BaseTool,
        ctx: ToolContext,
        arguments: dict[str, Any],
        seconds: float | None,
        start_by: float,
    ) -> Result | None:
        """`run`, for a tool that `is_async`. Returns `None` if it outlasts `seconds` or misses `start_by`."""
        raise NotImplementedError
