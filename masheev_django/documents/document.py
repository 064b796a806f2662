"""What a knowledge source gives."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    """One page, product or article. It has `text`, which is Markdown, or `html`."""

    id: Any  # unique in its source, such as a primary key
    title: str = ""
    text: str | None = None
    html: str | None = None
    url: str | None = ""


@dataclass(frozen=True, slots=True)
class Skipped:
    """Stands for a document that could not be read this time. What the index has of it stays."""

    id: Any
    problem: str


class Unreadable(Exception):
    """A file, a page or a whole source cannot be read. The message names the cause, for an operator."""


class Closed(Unreadable):
    """An anonymous visitor is turned away, so what was read before is no longer public."""
