"""Searches an inbox's knowledge from the site's own code."""

from collections.abc import Iterable, Mapping
from typing import Any

from .. import engine
from ..documents.sources import declared_sources
from ..engine import Hit

__all__ = ["Hit", "declared_sources", "search"]


def search(
    query: str,
    *,
    inbox: str = "default",
    user: Any = None,
    history: Iterable[Mapping[str, str]] = (),
    limit: int = 5,
    context: dict[str, Any] | None = None,
) -> list[Hit]:
    """Returns the best documents that `user`, or else a guest, may read in this inbox and `context`."""
    said = [message.get("content") for message in history if message.get("role") not in ("system", "tool")]
    earlier = [text for text in said if text]  # a message that only calls a tool has none
    caller = engine.in_process_caller(user, context, None, "")
    return engine.search_knowledge(engine.find_inbox(inbox), caller, query, earlier, limit)
