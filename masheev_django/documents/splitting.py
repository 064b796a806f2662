"""Cuts a Markdown document into passages, at its headings and then between its blocks."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PASSAGE_CHARS = 700
WHOLE_BLOCK_CHARS = 4000  # a longer table or list is cut between its rows
_LEAD_IN_CHARS = 200
_HEADING_CHARS = 200
_KEPT_WHOLE = ("table_open", "bullet_list_open", "ordered_list_open", "fence")
# Where text may be cut, best first: after a sentence or a line, after a word, and anywhere.
_BREAKS = (re.compile(r"(?<=[.!?؟।]\s)|(?<=[。！？\n])"), re.compile(r"(?<=\s)"))
_LIST_ITEM = re.compile(r"(?<=\n)(?=[-*+] |\d+[.)] )")


class Piece(NamedTuple):
    heading: str  # each heading that it stands under, the outermost first
    text: str


class _Block(NamedTuple):
    kind: str
    text: str
    level: int  # of a heading


def split(markdown: str) -> list[Piece]:
    """Returns a document's passages in order. They hold all of its text."""
    pieces: list[Piece] = []
    headings: list[_Block] = []
    section: list[_Block] = []
    for block in (*_blocks(markdown), _Block("heading_open", "", 0)):
        if block.kind != "heading_open":
            section.append(block)
            continue
        path = " > ".join(each.text for each in headings)
        pieces += [Piece(path, text) for text in _passages(section)]
        if not section and headings and block.level <= headings[-1].level:  # a heading can be the whole fact
            pieces.append(Piece(path, ""))
        headings, section = [*(each for each in headings if each.level < block.level), block], []
    return pieces


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "code"])


def _blocks(markdown: str) -> Iterator[_Block]:
    markdown = re.sub(r"\r\n?", "\n", markdown)
    lines, tokens = markdown.split("\n"), _parser().parse(markdown)
    starts = [
        (at, token.map) for at, token in enumerate(tokens) if token.level == 0 and token.map is not None
    ]
    if not starts or starts[0][1][0]:  # link definitions make no token
        yield from _plain(lines[: starts[0][1][0] if starts else None])
    for (at, (first, last)), (_, (following, _)) in pairwise([*starts, (0, [len(lines), 0])]):
        token = tokens[at]
        if token.type == "heading_open" and len(words := tokens[at + 1].content) <= _HEADING_CHARS:
            yield _Block(token.type, " ".join(words.split()), int(token.tag[1]))
            yield from _plain(lines[last:following])
        elif token.type in _KEPT_WHOLE:
            yield _Block(token.type, "\n".join(lines[first:following]).strip("\n"), 0)
        else:
            yield from _plain(lines[first:following])


def _plain(lines: list[str]) -> Iterator[_Block]:
    if text := "\n".join(lines).strip():
        yield _Block("paragraph_open", text, 0)


def _passages(section: list[_Block]) -> list[str]:
    parts: list[str] = []
    follows_text = False
    for block in section:
        if block.kind in _KEPT_WHOLE:
            # "These countries cost extra:" belongs with its list.
            lead_in = parts.pop() if follows_text and len(parts[-1]) <= _LEAD_IN_CHARS else ""
            parts += [f"{lead_in}{rows}\n\n" for rows in _rows(block)]
        else:
            parts += _cut(f"{block.text}\n\n", PASSAGE_CHARS)
        follows_text = block.kind not in _KEPT_WHOLE
    return [text for packed in _packed(parts, PASSAGE_CHARS) if (text := packed.strip())]


def _rows(block: _Block) -> list[str]:
    """Returns a table or list whole, or else in runs of rows, each under the table's header."""
    if len(block.text) <= WHOLE_BLOCK_CHARS:
        return [block.text]
    header, rows = "", block.text.splitlines(keepends=True)
    if block.kind == "table_open" and len(rows[0]) <= WHOLE_BLOCK_CHARS // 2 and len(rows) > 2:
        header, rows = rows[0] + re.sub(r" *-+ *", "-", rows[1]), rows[2:]
    elif block.kind.endswith("list_open"):
        rows = _LIST_ITEM.split(block.text)
    parts = (part for row in rows for part in _cut(row, WHOLE_BLOCK_CHARS))
    return [header + run for run in _packed(parts, max(PASSAGE_CHARS, 2 * len(header)))]


def _cut(text: str, most: int, depth: int = 0) -> list[str]:
    """Cuts text into parts of about equal length, none longer than `most`."""
    if len(text) <= most:
        return [text]
    if depth == len(_BREAKS):
        return [text[at : at + most] for at in range(0, len(text), most)]
    parts = (part for piece in _BREAKS[depth].split(text) for part in _cut(piece, most, depth + 1))
    even = len(text) // -(-len(text) // most)
    return list(_packed(parts, min(most, even + most // 7)))


def _packed(parts: Iterable[str], most: int) -> Iterator[str]:
    packed = ""
    for part in parts:
        if packed and len(packed) + len(part) > most:
            yield packed
            packed = ""
        packed += part
    if packed:
        yield packed
