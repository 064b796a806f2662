"""Reduces a page to the text that a visitor would read."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from .forms import css_escaped, options_of, row_keys, split_row_name

_UNREAD = (
    "head, script, style, template, noscript, svg, datalist, [hidden], [aria-hidden=true],"
    "dialog:not([open]), [style*='display:none'], [style*='display: none'], [data-masheev-private]"
)
_MAIN = "main, [role=main]"
_SURROUNDINGS = (
    "header, footer, aside, nav, [role=banner], [role=contentinfo], [role=complementary], [role=navigation],"
    ".breadcrumb"
)
_CONTENT_TAGS = {"main", "article", "section", "form"}  # a header or footer in these is their own
_WORTH_KEEPING = "h1, [role=alert], [role=status], a[rel=next], a[href^='?']"
_STATELESS = (  # the words of any other control may be a value, such as "Sold out"
    ":not(:disabled, .disabled, .active, .dropdown-toggle, [aria-pressed], [aria-haspopup], [aria-expanded])"
)
_ROW_CONTROLS = f":is(button[type=submit]:not([name]), a[href='#'], a[href^='javascript:']){_STATELESS}"
_SCRIPT_BUTTONS = f"a[href^='#']:not([href='#'], [href*='/']):is(.btn, .button, [role=button]){_STATELESS}"
_BLOCKS = {
    *("p", "div", "br", "hr", "li", "ul", "ol", "dl", "dt", "tr", "table", "caption", "pre", "blockquote"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "section", "article", "aside", "header", "footer", "main", "nav"),
    *("form", "fieldset", "legend", "label", "details", "summary", "figure", "address"),
}
_SEPARATORS = {"td": " | ", "th": " | ", "dd": " ", "button": " "}
_READ_INPUTS = {"text", "search", "number", "email", "tel", "url", "date", "time", "datetime-local"}
_OPTIONS_LISTED = 20


class Page:
    """An HTML page, parsed as a browser parses it."""

    def __init__(self, html: str) -> None:
        self.html = html
        self.tree = LexborHTMLParser(html)

    @property
    def field_names(self) -> set[str]:
        return {node.attributes["name"] or "" for node in self.tree.css(":is(input, select, textarea)[name]")}

    @property
    def heading(self) -> str:
        found = self.tree.css_first(f":is({_MAIN}) h1") or self.tree.css_first("h1")
        return " ".join(found.text().split()) if found else ""

    def text(self, *, select: str = "", after_change: bool = False) -> str:
        """Returns the text, links and visible field values of what `select` matches, or else of the content.

        After a change the site's verdict may be in a banner, so then the content is more than `<main>`.
        """
        chosen = self.tree.css(select) if select else []
        chosen = chosen or ([] if after_change else self.tree.css(_MAIN))
        if chosen:
            private = {each.mem_id for each in self.tree.css("[data-masheev-private] *")}
            return self._read(chosen, self._unread | private)
        whole = [self.tree.root] if self.tree.root else []
        return self._read(whole, self._unread | set(self._surroundings())) or self._read(whole, self._unread)

    @cached_property
    def _unread(self) -> set[int]:
        return {node.mem_id for node in (*self.tree.css(_UNREAD), *self._idle_controls())}

    def _idle_controls(self) -> Iterator[LexborNode]:
        """Yields controls that the model cannot use, and whose words say nothing of the page's data."""
        # A formset's tool lists what a row takes, and what every row offers tells none from another.
        for form in self.tree.css("form:has(input[name$='-INITIAL_FORMS'])"):
            rows = {each.attributes.get("value") for each in form.css("input[name$='-INITIAL_FORMS']")}
            alike = defaultdict(list)
            for node in form.css(_ROW_CONTROLS):
                alike[node.text(strip=True)].append(node)
            for nodes in alike.values():
                if len(nodes) > 1 and str(len(nodes)) in rows:
                    yield from nodes
        for node in self.tree.css(_SCRIPT_BUTTONS):
            target = css_escaped((node.attributes["href"] or "")[1:])
            leads_somewhere = self.tree.css_first(f"[id='{target}'], a[name='{target}']")
            if not (leads_somewhere or any(map(str.isdigit, node.text()))):
                yield node

    def _surroundings(self) -> Iterator[int]:
        for node in self.tree.css(_SURROUNDINGS):
            parent = node.parent
            while parent and parent.tag not in _CONTENT_TAGS:
                parent = parent.parent
            if not (parent or node.css_first(_WORTH_KEEPING)):
                yield node.mem_id

    def _read(self, roots: list[LexborNode], skipped: set[int]) -> str:
        parts: list[str] = []
        links: set[str] = set()
        skipped, rows = set(skipped), row_keys(self.tree.css("input[type=hidden][name$='-id']"))
        for root in roots:
            waiting: list[LexborNode | str] = ["\n", root]  # a stack, as a page may nest deeper than Python
            while waiting:
                node = waiting.pop()
                if isinstance(node, str):
                    parts.append(node)
                elif node.is_text_node:
                    parts.append((node.text_content or "").replace("\n", " "))
                elif node.is_element_node and node.mem_id not in skipped:
                    if (tag := node.tag or "") in ("input", "select"):
                        parts.append(_field_text(node, rows))
                        continue
                    edge = "\n" if tag in _BLOCKS else ""
                    parts.append(edge or _SEPARATORS.get(tag, ""))
                    waiting.append(_link_text(node, links) if tag == "a" else edge)
                    waiting += reversed(list(node.iter(include_text=True)))
            skipped.add(root.mem_id)
            skipped.update(inner.mem_id for inner in root.traverse() if len(roots) > 1)
        lines = (" ".join(line.split()).strip("| ") for line in "".join(parts).split("\n"))
        return "\n".join(filter(None, lines))


def check_selector(select: str) -> None:
    """Raises `SelectolaxError` unless this is a CSS selector."""
    LexborHTMLParser("").css(select)


def _link_text(node: LexborNode, seen: set[str]) -> str:
    """Gives each address once, since a list's ids are often only there."""
    address = node.attributes.get("href") or ""
    if address in seen or not address.startswith(("/", "?", "http")):
        return ""
    picture = node.css_first("img[alt]")
    if node.text(strip=True):
        name = ""
    elif node.parser.css_first(f"a[href='{css_escaped(address)}']:not(:has(img))"):
        return ""  # a link with words leads there too
    else:
        name = node.attributes.get("aria-label") or (picture and picture.attributes["alt"]) or ""
    seen.add(address)
    return f"{name} ({address})"


def _field_text(node: LexborNode, rows: dict[tuple[str, int], str]) -> str:
    attributes = node.attributes
    kind, name = (attributes.get("type") or "text").lower(), attributes.get("name") or ""
    if node.tag == "select":
        shown = _select_text(node)
    elif kind in ("checkbox", "radio"):
        shown = "x" if "checked" in attributes else " "
    else:
        shown = (attributes.get("value") or "") if kind in _READ_INPUTS else ""
    if shown and (row := split_row_name(name)):
        return f" [row {rows.get(row[:2], row.position + 1)}, {row.field}: {shown}] "
    if shown and name and node.tag == "select":
        return f" [{name}: {shown}] "
    return shown and f" [{shown}] "


def _select_text(node: LexborNode) -> str:
    options = [option for option in options_of(node) if option.value]
    if len(options) > _OPTIONS_LISTED:
        options = [option for option in options if option.selected]
    return ", ".join(
        (option.label if option.label == option.value else f"{option.value} = {option.label}")
        + " (unavailable)" * option.disabled
        + " (chosen)" * option.selected
        for option in options
    )
