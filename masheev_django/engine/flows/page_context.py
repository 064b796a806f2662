"""Keeps, with a message, which page the visitor was on."""

from typing import Any

from ...conf import exceeds, limits
from ...errors import TooLarge
from ...models import Inbox
from ...protocol.client_frames import Page
from ...text import storable_json
from ...tools.json_values import json_text

_URL_CHARS, _TITLE_CHARS = 500, 200


def page_parts(inbox: Inbox, page: Page | None) -> list[dict[str, Any]] | None:
    """Returns a message's `extra_parts`. A long address or title is cut, since its visitor cannot mend it."""
    if page is None or not inbox.page_context:
        return None
    part: dict[str, Any] = {"type": "page", "url": page.url[:_URL_CHARS], "title": page.title[:_TITLE_CHARS]}
    if page.context:
        part["context"] = page.context
    part = storable_json(part)
    if page.context and exceeds(len(json_text(part["context"])), most := limits().instructions_chars):
        raise TooLarge(
            "page_context_too_large", f"A page's context may have at most {most} characters as JSON."
        )
    return [part]
