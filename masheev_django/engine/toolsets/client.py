"""The tools that a page or a program declares, and runs itself."""

from collections.abc import Collection
from typing import Any

from pydantic_core import to_json

from ...conf import limits
from ...errors import TooLarge
from ...models import ClientToolPolicy, Inbox, InboxTool, Session
from ...tools import BaseTool, ClientTool, parse_client_tools
from ..base.db import write_transaction
from ..base.tokens import estimate_tokens
from .base import Toolset

MOST_RECORDED_CLIENT_TOOLS = 50
_MOST_OF_THE_CONTEXT = 0.75


class ClientToolset(Toolset):
    """A session's tools, with those that came with the turn's message."""

    name = "the page's tools"

    def __init__(self, session: Session, turn_options: dict[str, Any]) -> None:
        declared = {tool["name"]: tool for tool in (*session.tools, *turn_options.get("tools", ()))}
        for tool in session.tools:
            if tool["needs_approval"]:  # which a message's tool of the same name cannot drop
                declared[tool["name"]] = declared[tool["name"]] | {"needs_approval": True}
        self.declared = declared.keys()
        accepted = session.inbox.client_tools != ClientToolPolicy.NONE
        self._tools = [ClientTool(**declared[name]) for name in sorted(declared) if accepted]

    def all(self) -> Collection[BaseTool]:
        return self._tools

    def starts_on(self, tool: BaseTool, inbox: Inbox) -> bool:
        return inbox.client_tools == ClientToolPolicy.ANY


def session_tools(definitions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Checks a session's tools. WebMCP tools, which come last, are left out if there is no room for them."""
    tools = parse_client_tools(definitions)
    while True:
        try:
            check_tools_fit(tools)
            return tools
        except TooLarge:
            if not tools.pop().get("webmcp"):
                raise


def check_tools_fit(tools: list[dict[str, Any]], response_schema: dict[str, Any] | None = None) -> None:
    """Refuses definitions that would fill the context, since they cannot be trimmed."""
    if (tools or response_schema) and (context := limits().context_tokens):
        tokens, most = estimate_tokens(to_json([tools, response_schema])), int(context * _MOST_OF_THE_CONTEXT)
        if tokens > most:
            raise TooLarge(
                "tools_too_large",
                f"Client tools and responseSchema may take about {most} tokens together, not {tokens}.",
            )


def record_client_tools(inbox: Inbox, tools: list[dict[str, Any]]) -> None:
    """Stores what pages offer, for operators. Visitors choose these names, so only so many are kept."""
    if not tools:
        return
    noted = set(
        InboxTool.objects.filter(inbox=inbox, seen_definition__isnull=False).values_list("name", flat=True)
    )
    new = [tool for tool in tools if tool["name"] not in noted][
        : max(0, MOST_RECORDED_CLIENT_TOOLS - len(noted))
    ]
    if new:
        with write_transaction():
            InboxTool.objects.bulk_create(
                [InboxTool(inbox=inbox, name=tool["name"], seen_definition=tool) for tool in new],
                update_conflicts=True,
                unique_fields=["inbox", "name"],
                update_fields=["seen_definition"],
            )
