"""Writes parsed HTML as plain Markdown: its structure and links, without its styling."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import urljoin, urlsplit

from selectolax.lexbor import LexborNode

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {
    *("p", "div", "hr", "section", "article", "aside", "header", "footer", "main", "form", "fieldset"),
    *("legend", "details", "figure", "figcaption", "address", "center", "hgroup", "caption", "tr", "td"),
    *("th", "table", "dl", "dt", "dd", "ul", "ol", "li", "pre", "blockquote", "summary", *_HEADINGS),
}
_QUESTION_MARKS = ("?", "؟", "？")
_LOOKS_LIKE_STRUCTURE = re.compile(r"#{1,6}( |$)|```|~~~|[>|]|<[A-Za-z!/?]|[-=_* ]+$")
_UNSAFE_IN_ADDRESS = re.compile(r"[ ()<>|\\]")
_DEEPEST_INDENT = 8
_WIDEST_SPAN = 20
_WIDEST_TABLE = 50  # columns in which cells may be merged downwards
_LONGEST_REPEATED = 200  # characters of a merged cell that are repeated in each place that it covers

_Work = LexborNode | str | Callable[[], object]


def escaped(line: str) -> str:
    """Keeps a line of text from starting a heading, a quotation, a table or a block of code."""
    return f"\\{line}" if _LOOKS_LIKE_STRUCTURE.match(line) else line


def write(roots: Iterable[LexborNode], skipped: set[int], base: str = "") -> str:
    """Writes these elements, without those whose `mem_id` is in `skipped`. Links are relative to `base`."""
    writer = _Writer(skipped, base)
    for root in roots:
        writer.walk([root, writer.end_block])
    return "\n".join(writer.lines)


@dataclass(slots=True)
class _Indent:
    first: str  # what starts its next line, such as "- "
    rest: str


class _Writer:
    def __init__(
        self, skipped: set[int], base: str, *, one_line: bool = False, is_heading: bool = False
    ) -> None:
        self.skipped, self.base, self.one_line, self.is_heading = skipped, base, one_line, is_heading
        self.lines: list[str] = []
        self.words: list[str] = []  # of the open paragraph
        self.indents: list[_Indent] = []
        self.numbers: list[int | None] = []  # for each open list, its next item's
        self.level = 1  # of the last heading
        self.term = ""  # of a description list, until its description comes
        self.joins_last = False  # the next block follows without an empty line

    def walk(self, work: list[_Work]) -> None:
        waiting = work[::-1]  # a stack, as a page may nest deeper than Python
        while waiting:
            each = waiting.pop()
            if isinstance(each, str):
                self.words.append(each)
            elif not isinstance(each, LexborNode):
                each()
            elif each.is_text_node:
                self.words.append((each.text_content or "").replace("\n", " "))
            elif each.is_element_node and each.mem_id not in self.skipped:
                waiting += reversed(self._element(each))

    def end_block(self) -> None:
        lines = [" ".join(line.split()) for line in "".join(self.words).split("\n")]
        self.words = []
        lines = [line for line in lines if line]
        if lines and self.term:
            lines[0], self.term = f"{self.term}: {lines[0]}", ""
        self._add([escaped(line) for line in lines])

    def _add(self, lines: list[str]) -> None:
        if not lines:
            return
        self._end_terms()
        indents = self.indents[:_DEEPEST_INDENT]
        if self.lines and not self.joins_last:
            self.lines.append("".join(each.rest for each in indents if each.first == each.rest).rstrip())
        for line in lines:
            self.lines.append(("".join(each.first for each in indents) + line).rstrip())
            for each in indents:
                each.first = each.rest
        self.joins_last = False

    def _element(self, node: LexborNode) -> list[_Work]:
        tag = node.tag or ""
        inside: list[_Work] = list(node.iter(include_text=True))
        if tag == "br":
            return ["\n"]
        if tag == "img":
            return [f" {alt} "] if (alt := node.attributes.get("alt")) else []
        if tag == "a":
            address = "" if self.is_heading else self._address(node)
            closing = partial(self._wrap, self.words, len(self.words), "[", f"]({address})")
            return [*inside, closing] if address else inside
        if tag in ("del", "s", "strike"):  # such as a price that no longer holds
            return [*inside, partial(self._wrap, self.words, len(self.words), "~~", "~~")]
        if tag == "sup" and node.text(deep=False)[:1].isdigit():  # or 10³ would become 103
            return ["^", *inside]
        if self.one_line:
            return [" ", *inside, " "] if tag in _BLOCKS else inside
        if tag not in _BLOCKS and not _opens_a_panel(node):
            return inside
        self.end_block()
        return [*self._block(node, tag, inside), self.end_block]

    def _block(self, node: LexborNode, tag: str, inside: list[_Work]) -> list[_Work]:
        if tag in _HEADINGS:
            self.level = _HEADINGS[tag]
            return self._heading(self.level, self._line(node, is_heading=True))
        if tag == "summary" or _opens_a_panel(node):
            return self._heading(self.level + 1, self._line(node, is_heading=True))
        if tag == "dt":
            term = self._line(node, is_heading=True)
            if term.endswith(_QUESTION_MARKS):
                return self._heading(self.level + 1, term)
            self.term = ", ".join(filter(None, [self.term, term.rstrip(":： ")]))
            return []
        if tag == "dl":
            return [*inside, self._end_terms]
        if tag == "pre":
            return self._code(node)
        if tag == "table":
            return self._table(node, inside)
        if tag in ("ul", "ol"):
            start = node.attributes.get("start") or ""
            self.numbers.append(_number(start, 999_999) if tag == "ol" else None)
            self.joins_last = len(self.numbers) > 1 and self.numbers[-1] in (None, 1)
            return [*inside, self._end_list]
        if tag == "li":
            marker = "- "
            if self.numbers and (number := self.numbers[-1]) is not None:
                marker, self.numbers[-1] = f"{number}. ", number + 1
            self.indents.append(_Indent(marker, " " * len(marker)))
            return [*inside, self.end_block, self._end_item]
        if tag == "blockquote":
            self.indents.append(_Indent("> ", "> "))
            return [*inside, self.end_block, self.indents.pop]
        return inside

    def _end_terms(self) -> None:
        term, self.term = self.term, ""
        if term:
            self._add([escaped(term)])

    def _end_item(self) -> None:
        item = self.indents.pop()
        self.joins_last = self.joins_last or item.first == item.rest != ""

    def _end_list(self) -> None:
        self.end_block()
        self.numbers.pop()
        self.joins_last = False

    def _heading(self, level: int, text: str) -> list[_Work]:
        if text:
            # One in a list, as on a page of cards or questions, must still start a section.
            for each in self.indents:
                each.first = each.rest = ""
            self.joins_last = False
            self._add([f"{'#' * min(level, 6)} {text}"])
        return []

    def _text(self, node: LexborNode, *, is_heading: bool = False) -> str:
        writer = _Writer(self.skipped, self.base, one_line=True, is_heading=is_heading)
        writer.walk(list(node.iter(include_text=True)))
        return "".join(writer.words)

    def _line(self, node: LexborNode, *, is_heading: bool = False) -> str:
        return " ".join(self._text(node, is_heading=is_heading).split())

    def _wrap(self, words: list[str], start: int, opening: str, closing: str) -> None:
        """Marks what was written since `start`, unless a block has ended since."""
        text = "".join(words[start:]) if words is self.words else ""
        if (inner := text.strip()) and not inner.endswith(closing):
            before, _, after = text.partition(inner)
            words[start:] = [before, opening, inner.replace("\n", " "), closing, after]

    def _address(self, link: LexborNode) -> str:
        written = (link.attributes.get("href") or "").strip()
        with suppress(ValueError):
            address = urlsplit(urljoin(self.base, written))
            if written[:1] not in ("", "#") and address.scheme in ("", "http", "https", "mailto", "tel"):
                return _UNSAFE_IN_ADDRESS.sub(lambda found: f"%{ord(found[0]):02X}", address.geturl())
        return ""

    def _code(self, node: LexborNode) -> list[_Work]:
        parts, waiting = [], [node]
        while waiting:
            if (each := waiting.pop()).is_text_node or each.tag == "br":
                parts.append(each.text_content or "\n")
            elif each.mem_id not in self.skipped:
                waiting += reversed(list(each.iter(include_text=True)))
        if code := "".join(parts).strip("\n").rstrip():
            fence = "`" * max(3, max(map(len, re.findall("`+", code)), default=0) + 1)
            self._add([fence, *code.split("\n"), fence])
        return []

    def _table(self, table: LexborNode, inside: list[_Work]) -> list[_Work]:
        groups = list(self._children(table, "thead", "tbody", "tfoot"))
        rows = [
            list(self._children(row, "td", "th")) for each in groups for row in self._children(each, "tr")
        ]
        has_header = any(cell.tag == "th" for row in rows for cell in row)
        if (
            table.attributes.get("role") in ("presentation", "none")
            or all(len(row) < 2 for row in rows)
            or (not has_header and any(each.css_first("table, h1, h2, h3") for each in groups))
        ):
            return inside  # it lays out the page
        self.walk([*self._children(table, "caption")])
        grid = [row for row in self._grid(rows) if any(row)]
        if grid:
            width = max(map(len, grid))
            grid[:1] = [grid[0] + [""] * (width - len(grid[0])), ["---"] * width]
            self._add([f"| {' | '.join(row)} |" for row in grid])
        return []

    def _grid(self, rows: list[list[LexborNode]]) -> Iterator[list[str]]:
        """Repeats a merged cell in each place that it covers, so that every row can be read alone."""
        from_above: dict[int, tuple[str, int]] = {}  # by column: the text, and the last row that it covers
        for number, cells in enumerate(rows):
            row: list[str] = []
            for cell in [*cells, None]:
                while (above := from_above.get(len(row))) and above[1] >= number:
                    row.append(above[0])
                if cell is None:
                    break
                text, spans = self._line(cell).replace("|", "\\|"), cell.attributes
                repeated = text if len(text) <= _LONGEST_REPEATED else ""
                last_row = number + _number(spans.get("rowspan"), len(rows)) - 1
                is_alone = len(cells) == 1 and not row  # such as a subheading across the table
                for place in range(_number(spans.get("colspan"), _WIDEST_SPAN)):
                    if len(row) < _WIDEST_TABLE:
                        from_above[len(row)] = repeated, last_row
                    row.append(text if not place else "" if is_alone else repeated)
            yield row

    def _children(self, node: LexborNode, *tags: str) -> Iterator[LexborNode]:
        return (each for each in node.iter() if each.tag in tags and each.mem_id not in self.skipped)


def _opens_a_panel(node: LexborNode) -> bool:
    """Tells an accordion's button, which is the heading of what it opens."""
    return node.tag == "button" and "aria-expanded" in node.attributes


def _number(text: str | None, most: int) -> int:
    return min(max(int(text[:9]), 1), most) if text and text.isdecimal() else 1
