"""The tools that one session may use in one inbox, after the operator's overrides."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...conf import limits
from ...models import Approver, CallKind, InboxTool, Session
from ...providers import ToolSpec
from ...tools import BaseTool, ClientTool, ToolContext
from ..base import broker, compiled_sql
from ..base.threads import inline
from .base import Toolset
from .built_in import BuiltInToolset
from .client import ClientToolset
from .knowledge import KnowledgeToolset
from .page import PageToolset
from .site import SiteToolset

# In the order of the prompt, where what all visitors share comes first.
SERVER_TOOLSETS = (
    SiteToolset(checks_permission=False),
    BuiltInToolset(),
    SiteToolset(checks_permission=True),
)


def find_server_tool(name: str) -> BaseTool | None:
    """Returns the tool of this name that the server has, whoever may use it."""
    return next(filter(None, (toolset.get(name) for toolset in SERVER_TOOLSETS)), None)


class Override(NamedTuple):
    """An `InboxTool` without `seen_definition`, whose size any visitor can choose."""

    name: str = ""
    enabled: bool | None = None
    approval: str = ""
    description: str = ""
    timeout: float | None = None
    only_reads: bool = False


_NO_OVERRIDE = Override()


@dataclass(slots=True)
class ResolvedTool:
    """A tool together with its inbox's override."""

    toolset: Toolset
    tool: BaseTool
    override: Override

    @property
    def kind(self) -> CallKind:
        if self.tool.runs_on_client:
            return CallKind.CLIENT
        # No worker could see a call that exists only in the caller's transaction, as in a test.
        by_broker = self.tool.background and not inline.get() and not broker.runs_eagerly()
        return CallKind.BACKGROUND if by_broker else CallKind.SERVER

    @property
    def timeout(self) -> float | None:
        return self.override.timeout or self.tool.timeout or limits().tool_timeout

    def spec(self) -> ToolSpec:
        """Returns the tool as the model is shown it, in the active language."""
        description = self.override.description or self.tool.description
        return ToolSpec(self.tool.name, str(description), self.tool.parameters)

    def next_approver(
        self, demanded: str | None, granted: Container[str], *, must_ask: bool = False
    ) -> Approver | None:
        """Returns who must still approve, of whom the tool demands and whom the operator added."""
        # The visitor comes first, so that staff are not asked about something that nobody wants.
        needed = (demanded, self.override.approval, must_ask and Approver.VISITOR)
        return next((each for each in Approver if each in needed and each not in granted), None)


class AvailableTools:
    """Lists and finds a session's tools. It reads the switches once, so make one for each decision."""

    def __init__(self, session: Session, turn_options: dict[str, Any]) -> None:
        self.inbox = session.inbox
        self.client_toolset = ClientToolset(session, turn_options)
        knowledge = KnowledgeToolset(self.inbox, self.client_toolset)
        rows = compiled_sql.values(InboxTool, Override._fields, inbox=self.inbox.pk)
        self._overrides = {row[0]: Override(*row) for row in rows}
        switched_on = [name for name, override in self._overrides.items() if override.enabled]
        self._on_client = (
            PageToolset(session, self.client_toolset.declared, switched_on),
            self.client_toolset,
        )
        self.toolsets: tuple[Toolset, ...] = (knowledge, *SERVER_TOOLSETS, *self._on_client)

    def list_in(self, toolset: Toolset, ctx: ToolContext) -> list[ResolvedTool]:
        return [resolved for tool in toolset.all() if (resolved := self._resolve(toolset, tool, ctx))]

    def find_in(self, toolset: Toolset, name: str, ctx: ToolContext) -> ResolvedTool | None:
        tool = toolset.get(name)
        return self._resolve(toolset, tool, ctx) if tool else None

    def find(self, name: str, ctx: ToolContext) -> ResolvedTool | None:
        return next(filter(None, (self.find_in(toolset, name, ctx) for toolset in self.toolsets)), None)

    def find_on_client(self, name: str, ctx: ToolContext) -> ResolvedTool | None:
        return next(filter(None, (self.find_in(toolset, name, ctx) for toolset in self._on_client)), None)

    def _resolve(self, toolset: Toolset, tool: BaseTool, ctx: ToolContext) -> ResolvedTool | None:
        if tool.runs_on_client and find_server_tool(tool.name):  # a deploy gave the server that name
            return None
        override = self._overrides.get(toolset.switch_name(tool), _NO_OVERRIDE)
        if override.only_reads and isinstance(tool, ClientTool) and tool.webmcp == "reads":
            tool = ClientTool(
                tool.name, tool.description, tool.parameters, timeout=tool.timeout, read_only=True
            )
        is_on = toolset.starts_on(tool, self.inbox) if override.enabled is None else override.enabled
        return (
            ResolvedTool(toolset, tool, override)
            if self.inbox.enabled and is_on and tool.allows(ctx)
            else None
        )
