"""Reads one response as a page: its document, and where it leads."""

import re
from dataclasses import dataclass, field

from ..document import Document, Skipped
from ..html import Html
from .visitor import AGENT, Answer, Visitor, host_of

PAGE_KINDS = ("text/html", "application/xhtml+xml")
MOST_PAGE_BYTES = 5 * 2**20

_FOLLOWED = (
    "a[href]:not([rel~=nofollow i], [download], [data-method], [data-turbo-method], [data-confirm],"
    "[hx-post], [hx-delete], [data-masheev-private], [data-masheev-private] *)"
)
_ROBOTS = f"meta[name=robots i], meta[name={AGENT} i]"
_SHORT = 600  # characters. A longer page with a password field has something to say as well.


@dataclass(slots=True)
class Page:
    """`result` is None for a page that must not be indexed, and `absence` then says why."""

    result: Document | Skipped | None = None
    absence: str = ""
    links: list[str] = field(default_factory=list)  # as they are written
    base: str = ""  # of the links
    moved_to: str | None = None
    canonical: str | None = None


def read_answer(visitor: Visitor, path: str, answer: Answer) -> Page:
    if answer.problem:
        return Page(Skipped(path, answer.problem))
    if answer.location:
        return Page(absence=f"redirects to {answer.location}", moved_to=visitor.path_of(answer.location))
    if answer.body is None:
        return Page(absence="is not HTML" if answer.status == 200 else f"answered {answer.status}")
    html = Html(answer.body.decode(answer.charset, "replace"))

    def values(selector: str, name: str) -> list[str]:
        return [node.attributes.get(name) or "" for node in html.tree.css(selector)]

    page = Page(
        base=next((visitor.path_of(each, path) for each in values("base[href]", "href")), None) or path
    )
    for canonical in values("link[rel=canonical i]", "href")[:1]:
        page.canonical = visitor.path_of(canonical, page.base, also_on=host_of(canonical))
    rules = ",".join([answer.robots, *values(_ROBOTS, "content")]).lower()
    words = set(re.findall(r"[\w-]+", re.sub(r"max-image-preview\s*:\s*none", "", rules)))
    if not words & {"nofollow", "none"}:
        page.links = values(_FOLLOWED, "href")
    if words & {"noindex", "none"}:
        page.absence = "is marked noindex"
    elif any(
        re.match(r"\s*\d\s*[;,]\s*\S", each) for each in values("meta[http-equiv=refresh i]", "content")
    ):
        page.absence = "redirects"
    elif not (text := html.markdown(visitor.origin + page.base)):
        page.absence = "has no text until its scripts have run"
    elif len(text) < _SHORT and html.asks_for_password():
        page.absence = "asks for a password"
    else:
        page.result = Document(id=path, title=html.title() or path, text=text, url=visitor.origin + path)
    return page
