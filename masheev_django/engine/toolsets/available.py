"""The tools that one session may use in one inbox, after the operator's overrides."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import to_json

from ...conf import limits
from ...errors import TooLarge
from ...models import CallKind, ClientToolPolicy, Inbox, InboxTool, Session
from ...providers import ToolSpec
from ...tools import ClientTool, Tool, ToolContext, registry
from ..base import broker, compiled_sql
from ..base.db import write_transaction
from ..base.threads import inline
from ..base.tokens import estimate_tokens

MOST_RECORDED_CLIENT_TOOLS = 50
_MOST_OF_THE_CONTEXT = 0.75


class Override(NamedTuple):
    """An `InboxTool` without `offered`, whose size any visitor can choose."""

    name: str
    enabled: bool | None
    approval: str
    description: str
    timeout: float | None


@dataclass(slots=True)
class ResolvedTool:
    tool: Tool | ClientTool
    override: Override | None

    @property
    def kind(self) -> CallKind:
        if isinstance(self.tool, ClientTool):
            return CallKind.CLIENT
        # No worker could see a call that exists only in the caller's transaction, as in a test.
        queued = self.tool.background and not inline.get() and not broker.runs_eagerly()
        return CallKind.BACKGROUND if queued else CallKind.SERVER

    @property
    def spec(self) -> ToolSpec:
        description = (self.override and self.override.description) or self.tool.description
        return ToolSpec(self.tool.name, str(description), self.tool.parameters)

    @property
    def timeout(self) -> float | None:
        return (self.override and self.override.timeout) or self.tool.timeout or limits().tool_timeout

    @property
    def added_approval(self) -> str:
        return self.override.approval if self.override else ""


class Toolbox:
    """Reads the switches when it is made, so make one for each decision."""

    def __init__(self, session: Session, turn_options: dict[str, Any]) -> None:
        self._inbox = session.inbox
        self._client_tools = {tool["name"]: tool for tool in (*session.tools, *turn_options.get("tools", ()))}
        for tool in session.tools:
            if tool["needs_approval"]:  # which a message's tool of the same name cannot drop
                self._client_tools[tool["name"]] = self._client_tools[tool["name"]] | {"needs_approval": True}
        rows = compiled_sql.values(InboxTool, Override._fields, inbox=self._inbox.pk)
        self._overrides = {row[0]: Override(*row) for row in rows}

    def offers(self, ctx: ToolContext) -> dict[str, ResolvedTool]:
        names = [*(tool.name for tool in registry.all()), *sorted(self._client_tools)]
        return {name: resolved for name in names if (resolved := self.find(name, ctx))}

    def find(self, name: str, ctx: ToolContext) -> ResolvedTool | None:
        tool = registry.get(name)
        if tool is None:
            return self.find_client_tool(name)
        if self._is_on(name, tool.starts_on_in(self._inbox.slug)) and tool.allows(ctx):
            return ResolvedTool(tool, self._overrides.get(name))
        return None

    def find_client_tool(self, name: str) -> ResolvedTool | None:
        policy = self._inbox.client_tools
        if name not in self._client_tools or policy == ClientToolPolicy.NONE:
            return None
        if not self._is_on(name, policy == ClientToolPolicy.ANY):
            return None
        return ResolvedTool(ClientTool(**self._client_tools[name]), self._overrides.get(name))

    def _is_on(self, name: str, default: bool) -> bool:
        override = self._overrides.get(name)
        return self._inbox.enabled and (
            default if override is None or override.enabled is None else override.enabled
        )


def check_tools_fit(tools: list[dict[str, Any]], response_schema: dict[str, Any] | None = None) -> None:
    """The history is trimmed to fit the context, but these cannot be."""
    if (tools or response_schema) and (context := limits().context_tokens):
        tokens, most = estimate_tokens(to_json([tools, response_schema])), int(context * _MOST_OF_THE_CONTEXT)
        if tokens > most:
            raise TooLarge(
                "tools_too_large",
                f"Client tools and responseSchema may take about {most} tokens together, not {tokens}.",
            )


def record_client_tools(inbox: Inbox, tools: list[dict[str, Any]]) -> None:
    """Lets operators see what pages offer. Visitors choose these names, so only so many are kept."""
    if not tools:
        return
    noted = set(InboxTool.objects.filter(inbox=inbox, offered__isnull=False).values_list("name", flat=True))
    new = [tool for tool in tools if tool["name"] not in noted][
        : max(0, MOST_RECORDED_CLIENT_TOOLS - len(noted))
    ]
    if new:
        with write_transaction():
            InboxTool.objects.bulk_create(
                [InboxTool(inbox=inbox, name=tool["name"], offered=tool) for tool in new],
                update_conflicts=True,
                unique_fields=["inbox", "name"],
                update_fields=["offered"],
            )
