"""Reduces a page to the text that a visitor would read."""

from html.parser import HTMLParser

_UNREAD = {"script", "style", "template", "noscript", "svg", "select", "title"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_BLOCKS = {
    *("p", "div", "br", "hr", "li", "ul", "ol", "dl", "dt", "tr", "table", "caption", "pre", "blockquote"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "section", "article", "aside", "header", "footer", "main", "nav"),
    *("form", "fieldset", "legend", "label", "details", "summary", "figure", "address"),
}
_SEPARATORS = {"td": " | ", "th": " | ", "dd": " ", "button": " "}
_READ_INPUTS = {"text", "number", "email", "tel", "url", "date", "time", "datetime-local"}
_ERROR_CLASSES = {"errorlist", "is-invalid"}


class HtmlText(HTMLParser):
    """Extracts a page's text, links and visible field values. Hidden tokens are left out."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.has_errors = False
        self.field_names: set[str] = set()
        self._parts: list[str] = []
        self._main: list[int] = []  # where <main> starts and ends among the parts
        self._unread: list[str] = []  # the element being skipped, once for each level that it is open
        self._link = ""
        self.feed(html)
        self.close()

    def text(self, *, whole: bool) -> str:
        """Returns the text: unless `whole`, only what is in <main>, if the page has one."""
        whole = whole or len(self._main) != 2
        parts = self._parts if whole else self._parts[self._main[0] : self._main[1]]
        lines = (" ".join(line.split()).removeprefix("|").strip() for line in "".join(parts).split("\n"))
        return "\n".join(filter(None, lines))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if self._unread:
            self._unread += [tag] * (tag == self._unread[0])
            return
        if attributes.get("aria-invalid") == "true" or _ERROR_CLASSES & set(
            attributes.get("class", "").split()
        ):
            self.has_errors = True
        if tag in ("input", "select", "textarea"):
            self.field_names.add(attributes.get("name", ""))
        # Where the end tag is optional, hiding an element could hide the rest of the page.
        if tag in _UNREAD or ("hidden" in attributes and tag not in {*_VOID, "li", "p", "td", "tr"}):
            self._unread = [tag]
        elif tag == "input" and attributes.get("type", "text").lower() in _READ_INPUTS:
            if attributes.get("value") and "hidden" not in attributes:
                self.handle_data(f" [{attributes['value']}] ")
        elif tag == "a":
            self._link = attributes.get("href", "")
        self._mark(tag)
        self._parts.append(_SEPARATORS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        if self._unread:
            if tag == self._unread[0]:
                self._unread.pop()
            return
        if tag == "a" and self._link.startswith(("/", "?", "http")):
            self._parts.append(f" ({self._link})")  # a list's ids are often only here
            self._link = ""
        self._mark(tag)

    def handle_data(self, data: str) -> None:
        if not self._unread:
            self._parts.append(data.replace("\n", " "))

    def _mark(self, tag: str) -> None:
        if tag == "main":
            self._main.append(len(self._parts))
        if tag in _BLOCKS:
            self._parts.append("\n")
