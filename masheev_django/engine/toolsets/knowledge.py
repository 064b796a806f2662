"""The tool with which the model searches an inbox's knowledge."""

import logging
from collections.abc import Collection
from typing import Any

from ...models import Inbox
from ...providers import SEARCH_TOOL
from ...tools import BaseTool, InvalidArguments, Result, ToolContext, failure, registry
from ..knowledge.access import Access
from ..knowledge.search import search, worth_showing
from ..knowledge.sources import has_sources
from .built_in import BuiltInTool, BuiltInToolset
from .client import ClientToolset

logger = logging.getLogger("masheev.knowledge")


class SearchKnowledge(BuiltInTool):
    name = SEARCH_TOOL
    idempotent = read_only = True
    description = (
        "Search this site's help pages and documents, when the passages given do not answer the question. "
        "Use other words, or the documents' language."
    )
    parameters = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if not (isinstance(query := arguments.get("query"), str) and query.strip()):
            raise InvalidArguments("query: give the words to search for")
        return {"query": query}

    def run(self, ctx: ToolContext, arguments: dict[str, Any]) -> Result:
        """Stores no text, so that each prompt can check again what the visitor may read."""
        try:
            hits = worth_showing(search(Access(ctx), arguments["query"]))
        except Exception:
            logger.exception("The search failed.")
            return failure("The search failed, so it is not known what the documents say.")
        return {"success": True, "data": f"Documents found: {len(hits)}.", "found": [h.row_ids for h in hits]}


class KnowledgeToolset(BuiltInToolset):
    """Empty in an inbox without sources. A tool of the site's or the page's keeps the name if it has it."""

    name = "the knowledge search"

    def __init__(self, inbox: Inbox, client_tools: ClientToolset) -> None:
        self._is_offered = has_sources(inbox) and not (
            registry.get(SEARCH_TOOL) or client_tools.get(SEARCH_TOOL)
        )

    def all(self) -> Collection[BaseTool]:
        return [SearchKnowledge()] if self._is_offered else []
