"""Reads an uploaded PDF, Word, Markdown, HTML or text file as a document."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from .document import Document, Unreadable
from .formats.isolation import isolated
from .formats.markdown import escaped
from .formats.pdf import read_pdf
from .formats.uploads import MOST_FILE_BYTES, check_length, checked_suffix, decoded
from .formats.word import read_word
from .html import Html

__all__ = ["FILE_SUFFIXES", "MOST_FILE_BYTES", "PartlyRead", "read_file"]

FILE_SUFFIXES = (".pdf", ".docx", ".md", ".markdown", ".html", ".htm", ".txt")

_ADVICE = {
    ".doc": "It is in Word's old format. Open it in Word, and save it as .docx.",
    **dict.fromkeys((".csv", ".tsv", ".xlsx"), "It is a sheet. Import it as questions and answers."),
}
_AS_UTF8 = "Save it again, and choose UTF-8."
_FRONT_MATTER = re.compile(r"---\n(\w[\w-]*:.*\n(?:.*\n){0,100}?)---\n")
_FIRST_HEADING = re.compile(r"(?:.{1,100}\n++){0,2}?(?:(#{1,6}) +(.{1,300})|(.{1,300})\n={3,})(?:\n|$)")
_MOST_PAGES_NAMED = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class PartlyRead(Document):
    """A file of which some pages could not be read. Its text says so in their places."""

    problem: str  # for the operator


def read_file(name: str, data: bytes) -> Document:
    """Returns a file's `title` and Markdown `text`, or raises `Unreadable`. Its `id` is the name."""
    suffix = checked_suffix(name, data, FILE_SUFFIXES, _ADVICE)
    title, unread = "", list[int]()
    if suffix == ".pdf":
        text, unread = isolated(read_pdf, data)
    elif suffix == ".docx":
        text = isolated(read_word, data)
    elif suffix in (".html", ".htm"):
        title, text = isolated(_read_html, data)
    else:
        text = decoded(data, _AS_UTF8)
        check_length(len(text))
        if suffix == ".txt":  # where indenting does not mean code
            text = "\n".join(escaped(line.strip()) for line in text.split("\n"))
        else:
            title, text = _without_front_matter(text)
    if not (text := text.strip()):
        raise Unreadable("It has no text. Check that it is the right file.")
    title = title or _top_heading(text) or PurePosixPath(name.replace("\\", "/")).stem.replace("_", " ")
    if not unread:
        return Document(id=name, title=title, text=text)
    pages = ", ".join(map(str, unread[:_MOST_PAGES_NAMED])) + ", and more" * (len(unread) > _MOST_PAGES_NAMED)
    problem = (
        f"These pages are pictures, and were not read: {pages}. If they hold text, run text recognition"
        " (OCR) on the file, or type that text into the article."
    )
    return PartlyRead(id=name, title=title, text=text, problem=problem)


def _read_html(data: bytes) -> tuple[str, str]:
    html = Html(data)
    title, text = html.title(), html.markdown()
    if ("\ufffd" in text or "\ufffd" in title) and "\ufffd".encode() not in data:
        raise Unreadable(f"It is not in the encoding that it declares, or else in UTF-8. {_AS_UTF8}")
    check_length(len(text))
    return title, text


def _top_heading(text: str) -> str:
    """Returns the heading at the start, unless it is only the first section's."""
    if not (found := _FIRST_HEADING.match(text)):
        return ""
    level = len(found[1] or "#")
    has_peers = re.search(f"^#{{1,{level}}} ", text[found.end() :], re.MULTILINE)
    return "" if has_peers else (found[2] or found[3]).removesuffix(" #").strip("*_ ")


def _without_front_matter(text: str) -> tuple[str, str]:
    """Returns the title in a site generator's settings at the top of a file, and what follows them."""
    if not (matter := _FRONT_MATTER.match(text)):
        return "", text
    title = re.search("^title:(.*)", matter[1], re.MULTILINE)
    return title[1].strip(" \"'>|") if title else "", text[matter.end() :]
