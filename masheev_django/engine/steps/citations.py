"""Lists the sources of an answer: the passages that it cites, and the pages that its provider reports."""

import re
from collections.abc import Sequence
from typing import Any

from ...providers import Passage, Source
from ...text import storable_json
from ..prompt.passages import cited_numbers

_MOST_SOURCES = 50
_TITLE_CHARS = 300
_WEB_ADDRESS = re.compile(r"https?://\S{1,2000}")


def source_parts(text: str, passages: Sequence[Passage], pages: Sequence[Source]) -> list[dict[str, Any]]:
    """A passage's part keeps its text for the transcript. Clients get only the number, title and address."""
    cited = cited_numbers(text) if passages else ()
    parts: dict[int, dict[str, Any]] = {}
    for passage in passages:
        if passage.number in cited:
            part = parts.setdefault(passage.number, {"title": passage.title, "url": passage.url, "text": ""})
            if passage.text not in part["text"]:  # two searches may find different parts of one document
                part["text"] = f"{part['text']}\n\n{passage.text}".lstrip("\n")
    # Only a web address is kept, since a client will link to it.
    titles = {each.url: each.title for each in pages if _WEB_ADDRESS.fullmatch(each.url)}
    first = max((passage.number for passage in passages), default=0) + 1
    for number, (url, title) in enumerate(list(titles.items())[:_MOST_SOURCES], first):
        parts[number] = {"title": title[:_TITLE_CHARS], "url": url}
    return [storable_json({"type": "source", "number": number, **parts[number]}) for number in sorted(parts)]
