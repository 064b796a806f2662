"""Finds the content of a page or a fragment of HTML, and gives it as Markdown."""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..text import storable
from .formats.markdown import write

_NEVER_CONTENT = (
    "head, title, script, style, template, noscript, svg, canvas, iframe, object, embed, audio, video,"
    "rt, rp, input, select, textarea, datalist, form label, masheev-widget, [data-masheev-private],"
    "nav, search, dialog, [role=navigation], [role=search], [role=dialog], [role=alertdialog], [role=menu],"
    "[role=menubar], [role=tablist]:not(:has([role=tabpanel])), .modal, .dropdown-menu, .breadcrumb,"
    ".dropdown-toggle, .breadcrumbs, .pagination, .skip-link, .headerlink, #djDebug"
)
_HIDDEN = (
    "[hidden]:not([hidden=until-found]), [aria-hidden=true], [style*=none i], [style*=hidden i],"
    ".hidden, .d-none, .is-hidden"
)
_HIDING_STYLE = re.compile(r"(?<![\w-])(display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_SHOWN_ON_WIDE_SCREENS = re.compile(r"\b(sm|md|lg|xl|2xl|xxl)[:-](block|flex|grid|inline|table)")
_SURROUNDINGS = (
    "header, footer, aside, [role=banner], [role=contentinfo], [role=complementary], #header, #footer,"
    "#sidebar, .site-header, .site-footer, .footer, .navbar, .sidebar"
)
_MAY_BE_A_BANNER = ", ".join(
    f"[{name}*={word} i]" for name in ("id", "class") for word in ("cookie", "consent", "gdpr", "cc-window")
)
_BANNER = re.compile(
    r"(cookies?|consent|gdpr)[-_]*(banner|bar|notice|pop-?up|modal|dialog|consent|law|message|alert|overlay)\b"
    r"|cookiebotdialog|onetrust-consent|cc-window",
    re.IGNORECASE,
)
_MAIN = "main, [role=main]"
_TITLE_SEPARATOR = re.compile(r"\s+(?:[|–—·•»-]|::)\s+|\s*｜\s*")


def to_markdown(html: str) -> str:
    """Returns what a visitor would read in a page or a fragment, without what surrounds it."""
    return Html(html).markdown()


class Html:
    """A page or a fragment, parsed as a browser parses it. Bytes are in the encoding that they declare."""

    def __init__(self, html: str | bytes) -> None:
        if isinstance(html, bytes):
            self.tree = LexborHTMLParser(html, encoding=True, scripting=True)
        else:
            self.tree = LexborHTMLParser(storable(html).removeprefix("\ufeff"), scripting=True)
        self._skipped = {node.mem_id for node in self._unread()}
        self._mains = self._outermost(_MAIN)

    def markdown(self, base: str = "") -> str:
        """Returns the content. Links are made absolute if `base`, the page's own address, is given."""
        if text := write(self._mains, self._skipped, base):
            return text
        surroundings = {node.mem_id for node in self._surroundings()}
        return write(self._outermost("body"), self._skipped | surroundings, base)

    def title(self) -> str:
        """Returns the page's own title, without the site's name before or after it."""
        element = self.tree.css_first("head > title")
        whole = " ".join(element.text().split()) if element else ""
        logos = {node.mem_id for node in self.tree.css(":is(header, [role=banner], .navbar) h1")}
        own = self._outermost(f":is({_MAIN}, article) h1") or [
            node for node in self._outermost("h1") if node.mem_id not in logos
        ]
        heading = write(own[:1], self._skipped).removeprefix("# ")
        parts = [part for part in _TITLE_SEPARATOR.split(whole.strip(" |-")) if part]
        if heading and (heading in whole or len(parts) < 2):
            return heading
        site = self.tree.css_first("meta[property='og:site_name']")
        name = site.attributes.get("content") if site else None
        kept = [part for part in parts if part != name] if name in parts else parts[:-1]
        return " - ".join(kept or parts)

    def asks_for_password(self) -> bool:
        """Tells whether the content has a password field, as opposed to a menu or a sidebar."""
        holders = ":has(> input[type=password i])"
        if self._mains:
            return bool(self._outermost(f":is({_MAIN}){holders}, :is({_MAIN}) {holders}"))
        return bool(self._outermost(holders, {node.mem_id for node in self._surroundings()}))

    def _unread(self) -> Iterator[LexborNode]:
        yield from self.tree.css(_NEVER_CONTENT)
        in_headings = {node.mem_id for node in self.tree.css(":is(h2, h3, h4, h5, h6, dt) button")}
        opened: set[str] = set()
        for control in self.tree.css("[aria-expanded][aria-controls]"):
            opened.update((control.attributes["aria-controls"] or "").split())
        for button in self.tree.css("button"):
            asks = "aria-expanded" in button.attributes and not button.attributes.get("aria-haspopup")
            if not (
                asks or button.mem_id in in_headings or button.text().rstrip().endswith(("?", "؟", "？"))
            ):
                yield button
        for node in self.tree.css(_HIDDEN):
            # A closed tab or accordion is one click away, and often holds the answers of a FAQ.
            given = node.attributes
            is_panel = given.get("id") in opened or given.get("role") == "tabpanel" or "x-collapse" in given
            if not is_panel and _is_hidden(given):
                yield node
        for node in self.tree.css(_MAY_BE_A_BANNER):
            names = f"{node.id} {node.attributes.get('class')}".replace("__", " ")
            if (
                _BANNER.search(names)
                and node.tag not in ("html", "body")
                and not node.css_first(f"h1, {_MAIN}")
            ):
                yield node

    def _surroundings(self) -> Iterator[LexborNode]:
        own = {node.mem_id for node in self.tree.css(":is(article, section) :is(header, footer, aside)")}
        has_one_heading = len(self.tree.css("h1")) == 1
        for node in self.tree.css(_SURROUNDINGS):
            if (
                node.mem_id not in own
                and node.tag != "body"
                and not (has_one_heading and node.css_first("h1"))
            ):
                yield node

    def _outermost(self, selector: str, also_skipped: Iterable[int] = ()) -> list[LexborNode]:
        """Returns the matches that are not inside another, or inside anything that is left out."""
        found: list[LexborNode] = []
        closed = {*self._skipped, *also_skipped}
        for match in self.tree.css(selector):
            node: LexborNode | None = match
            while node is not None and node.mem_id not in closed:
                node = node.parent
            if node is None:
                found.append(match)
                closed.add(match.mem_id)
        return found


def _is_hidden(attributes: dict[str, str | None]) -> bool:
    classes = attributes.get("class") or ""
    return (
        attributes.get("hidden", "until-found") != "until-found"
        or attributes.get("aria-hidden") == "true"
        or bool(_HIDING_STYLE.search(attributes.get("style") or ""))
        or (
            not {"hidden", "d-none", "is-hidden"}.isdisjoint(classes.split())
            and not _SHOWN_ON_WIDE_SCREENS.search(classes)
        )
    )
