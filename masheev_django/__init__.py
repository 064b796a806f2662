"""An AI assistant for Django sites.

Names load on first use, so `masheev_django.asgi` and `masheev_django.client` need no Django set-up.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .chat import Chat, decide_approval
    from .documents.document import Document
    from .documents.sources import knowledge_source
    from .errors import MasheevError
    from .models import Attachment
    from .tools import Card, ToolContext, ToolError, ToolResult, tool, view_tool

__all__ = [
    "Attachment",
    "Card",
    "Chat",
    "Document",
    "MasheevError",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "decide_approval",
    "knowledge_source",
    "tool",
    "view_tool",
]

_HOMES = {
    "Attachment": "models",
    "Document": "documents.document",
    "knowledge_source": "documents.sources",
    "Chat": "chat",
    "decide_approval": "chat",
    "MasheevError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES.get(name, 'tools')}", __name__), name)
