"""Checks what a source gives, and turns it into what the index stores."""

import re
from hashlib import blake2b
from typing import NamedTuple, Self

from ..text import storable
from ..words import words
from .document import Document, Unreadable
from .html import to_markdown
from .splitting import Piece, split

MOST_DOCUMENT_CHARS = 2_000_000

_FORMAT = "2"  # change it with the way that text is split or cut into words, and all is indexed again
_MOST_PASSAGES = 10_000  # of one document, which is stored in one transaction
_ID_CHARS, _TITLE_CHARS = 500, 300
# A web address, or a path. Browsers take a second slash or a backslash for the start of a host.
_LINK = re.compile(r"(?:https?://|/(?![/\\]))[^\x00-\x20\x7f]{0,1990}", re.IGNORECASE)


class PassageText(NamedTuple):
    heading: str
    text: str
    words: str


class Checked(NamedTuple):
    """A document that can be stored."""

    key: str
    key_is_number: bool
    title: str
    url: str
    content: str
    is_html: bool

    @classmethod
    def of(cls, document: Document) -> Self:
        """Raises `Unreadable`."""
        if document.id is None or len(key := key_of(document.id)) > _ID_CHARS:
            raise Unreadable(f"It needs an id of at most {_ID_CHARS} characters.")
        if document.text and document.html:
            raise Unreadable("It has both text and html. Give one.")
        content = str(document.html or document.text or "")
        if len(content) > MOST_DOCUMENT_CHARS:
            raise Unreadable(f"It is longer than {MOST_DOCUMENT_CHARS:,} characters. Split it.")
        url = storable(str(document.url or "")).strip().replace(" ", "%20")
        if url and not is_link(url):
            raise Unreadable("Its url must start with https://, http:// or one slash, and be short.")
        title = " ".join(storable(str(document.title or "")).split())[:_TITLE_CHARS]
        return cls(key, type(document.id) is int, title, url, storable(content), bool(document.html))

    @property
    def digest(self) -> str:
        return blake2b("\0".join([_FORMAT, *map(str, self)]).encode(), digest_size=16).hexdigest()

    def passages(self) -> list[PassageText]:
        """Raises `Unreadable`."""
        pieces = split(storable(to_markdown(self.content)) if self.is_html else self.content)
        if len(pieces) > _MOST_PASSAGES:
            raise Unreadable(f"It has more than {_MOST_PASSAGES:,} passages. Split it.")
        if not pieces and self.title:
            pieces = [Piece("", "")]
        found = []
        for heading, text in pieces:
            heading = "" if heading == self.title else heading.removeprefix(f"{self.title} > ")
            found.append(PassageText(heading, text, " ".join(words(whole_text(self.title, heading, text)))))
        return found


def is_link(url: str) -> bool:
    """Tells whether a citation may lead there."""
    return bool(_LINK.fullmatch(url.replace(" ", "%20")))


def key_of(document_id: object) -> str:
    return storable(str(document_id))


def whole_text(*parts: str) -> str:
    """Joins a passage's title, heading and text, as they are searched."""
    return "\n".join(filter(None, parts))
