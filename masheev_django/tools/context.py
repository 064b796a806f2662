"""The information that a tool is given about the call that it serves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .cookie_jar import WorkingJar

if TYPE_CHECKING:
    from django.contrib.sessions.backends.base import SessionBase

    from ..models import Conversation, Inbox


@dataclass(frozen=True, slots=True)
class Visit:
    """The details that are kept of the request that opened the visitor's session."""

    host: str = ""  # empty in process
    secure: bool = False
    script_name: str = ""
    address: str = ""
    language: str = ""
    time_zone: str = ""
    # Dotted path of the DRF class that identified the visitor. Empty for an anonymous visitor;
    # `IN_PROCESS` for `Chat` and `call_tool`; `API_KEY` for a key.
    authenticator: str = ""


IN_PROCESS = "in-process"
API_KEY = "api-key"


@dataclass(frozen=True, slots=True)
class ToolContext:
    """The visitor, conversation and inbox that a call is made for."""

    user: Any  # the site's user model, or AnonymousUser
    session: "SessionBase"  # without a `session_key` it is a scratch session, and is not saved
    context: dict[str, Any]
    inbox: "Inbox"
    conversation: "Conversation"
    visit: Visit
    call_id: str = ""  # empty while tools are being offered
    on_progress: Callable[[str], None] | None = field(default=None, repr=False)
    cookie_jar: WorkingJar | None = field(default=None, repr=False)  # for calls of view tools only

    def progress(self, message: object) -> None:
        """Tells the visitor what the tool is doing. Safe in sync and async tools; never blocks."""
        if self.on_progress:
            self.on_progress(str(message))
