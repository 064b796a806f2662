"""Talks to a site's assistant from another program, with an API key. Needs no Django settings."""

from typing import Self

from ..errors import MasheevError
from ..protocol.shapes import Source, Turn
from .attachments import Attachments
from .connection import Connection
from .conversations import Conversations
from .tools import ProgramTool, client_tool

__all__ = ["Client", "MasheevError", "ProgramTool", "Source", "Turn", "client_tool"]


class Client:
    """Talks to an inbox with an API key. Threads may share one client."""

    def __init__(
        self,
        url: str,
        api_key: str,
        *,
        inbox: str | None = None,
        auto_execute_tools: bool = True,
        max_tool_executions: int = 10,
        retries: int = 4,
    ) -> None:
        """Prepares a client for the site that includes `masheev_django.urls` at `url`.

        A key belongs to one inbox. Naming `inbox` makes any other key an error.
        """
        self._connection = Connection(url, api_key, inbox, retries)
        self.attachments = Attachments(self._connection)
        self.conversations = Conversations(self._connection, auto_execute_tools, max_tool_executions)

    def close(self) -> None:
        """Closes the client's connections."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
