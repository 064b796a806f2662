"""The tools with which the widget opens, reads and fills the visitor's page."""

import re
from collections.abc import Collection
from typing import Any

from django.utils.translation import gettext

from ...conf import config
from ...models import Inbox, Session
from ...tools import BaseTool, InvalidArguments, ToolContext, registry
from ...tools.base import Approver
from ...tools.schemas.client_schemas import parse_arguments
from .base import Toolset
from .known_pages import address_on, declared_pages, is_known_page

_MOST_FIELDS = 50
_URL_CHARS = 2000
# Controls, direction overrides and tags, with which a value could hold more than its approval shows.
_UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e\U000e0000-\U000e01ef]")


class PageTool(BaseTool):
    """A client tool whose definition and approval are the server's, and whose code is the widget's."""

    runs_on_client = is_page_tool = True

    def __init__(self, origin: str = "") -> None:
        self.origin = origin  # the page's

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return parse_arguments(self.parameters, arguments, None)


class OpenPage(PageTool):
    name = "open_page"
    conditional = True
    parameters = {
        "type": "object",
        "properties": {"url": {"type": "string", "description": "A path that starts with /"}},
        "required": ["url"],
    }

    @property
    def computes_listing(self) -> bool:  # type: ignore[override]
        return bool(config().pages)

    @property
    def description(self) -> str:
        listed = "".join(f"\n{path} {about}" for path, about in declared_pages().items())
        return f"Take the user to another page of this site.{listed}"

    def definition(self) -> tuple[Any, ...]:
        return self.name, self.parameters  # the listed pages do not change what a call means

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        given = super().parse(arguments)["url"].strip()
        # Browsers drop some of these and read others as a slash, and the rest could hide part of an address.
        is_plain = given.isprintable() and "\\" not in given and len(given) <= _URL_CHARS
        address = address_on(self.origin, given) if is_plain else None
        if address is None or address.startswith("//"):
            raise InvalidArguments(
                "url: only this site's pages can be opened. Give a path that starts with /"
            )
        return {"url": address}

    def shown_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self.parse(arguments)

    def approver(self, ctx: ToolContext, parsed: dict[str, Any]) -> Approver | None:
        return None if is_known_page(ctx, self.origin, parsed["url"]) else "visitor"

    def sentence(self, ctx: ToolContext, parsed: dict[str, Any]) -> str:
        return gettext("Open this address? %(url)s") % parsed


class ReadPage(PageTool):
    name = "read_page"
    read_only = True
    description = "Read the text, links and form fields of the page that the user is on."
    parameters = {
        "type": "object",
        "properties": {"part": {"type": "integer", "minimum": 1, "description": "Of a long page"}},
    }


class FillForm(PageTool):
    name = "fill_form"
    description = "Fill in form fields on the page that the user is on. The user then sends the form."
    parameters = {
        "type": "object",
        "properties": {
            "fields": {
                "type": "array",
                "items": {
                    "type": "object",
                    "properties": {
                        "label": {"type": "string"},
                        "value": {
                            "type": "string",
                            "description": "yes or no for a checkbox; several choices joined by ;",
                        },
                    },
                    "required": ["label", "value"],
                },
            }
        },
        "required": ["fields"],
    }

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        fields = [
            {name: each[name] for name in ("label", "value")} for each in super().parse(arguments)["fields"]
        ]
        if not 0 < len(fields) <= _MOST_FIELDS:
            raise InvalidArguments(f"fields: give from 1 to {_MOST_FIELDS}")
        if len({field["label"] for field in fields}) < len(fields):
            raise InvalidArguments("fields: give each label once")
        if not all(field["label"].strip(" \t\n_:*") for field in fields):
            raise InvalidArguments("fields: give each field its label")
        if any(_UNSEEN.search(text) for field in fields for text in field.values()):
            raise InvalidArguments("fields: leave out characters that the user cannot see")
        return {"fields": fields}

    def shown_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {field["label"]: field["value"] for field in self.parse(arguments)["fields"]}

    def approver(self, ctx: ToolContext, parsed: dict[str, Any]) -> Approver | None:
        return "visitor"  # a page may save on change


PAGE_TOOLS = (OpenPage, ReadPage, FillForm)


def page_tool_switch(name: str) -> str:
    """Returns the `InboxTool` name of a page tool, which no tool of the site's or a page's can have."""
    return f"page.{name}"


class PageToolset(Toolset):
    """Empty unless the session is a widget's. A tool of the site's or the page's keeps its name."""

    name = "the page tools"

    def __init__(self, session: Session, declared: Collection[str], switched: Collection[str]) -> None:
        self._tools = [
            kind(session.page_origin)
            for kind in PAGE_TOOLS
            if session.page_origin
            and page_tool_switch(kind.name) in switched
            and not (kind.name in declared or registry.get(kind.name))
        ]

    def all(self) -> Collection[BaseTool]:
        return self._tools

    def switch_name(self, tool: BaseTool) -> str:
        return page_tool_switch(tool.name)

    def starts_on(self, tool: BaseTool, inbox: Inbox) -> bool:
        return False
