"""Reads the site's own pages in process, from a sitemap or by following the links under a path."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from urllib.robotparser import RobotFileParser

from ..models.knowledge import PageSource
from .crawling.page import MOST_PAGE_BYTES, PAGE_KINDS, Page, read_answer
from .crawling.sitemaps import listed_paths
from .crawling.start import is_same_page, open_start, without_language
from .crawling.visitor import AGENT, Visitor
from .document import Document, Skipped, Unreadable

MOST_LINKED_PAGES = 2_000
_MOST_CLICKS = 25  # from the first page. A calendar has a next month for ever.
_PREVIEW_REQUESTS = 10  # for each page that is asked for
_LIST_PAGE = re.compile(r"(page|p)=\d{1,4}")


def read_pages(source: PageSource, step: Callable[[], None] = lambda: None) -> Iterator[Document | Skipped]:
    """Reads a page for each item, and calls `step` before each request. Raises `Closed` behind a sign-in."""
    return _Reading(source, step).results()


def read_page(source: PageSource, id: str) -> Document | Skipped | None:
    """Returns None if the page is gone, private, redirected or `noindex`."""
    reading = _Reading(source)
    visitor, path = reading.visitor, reading.visitor.path_of(id)
    if path and (
        source.is_sitemap or reading.covers(path) or reading.covers(without_language(visitor, path))
    ):
        return reading.read(path).result
    return None


def preview_pages(source: PageSource, limit: int) -> list[Document | Skipped]:
    """Returns the first pages of a source, which need not be saved. Raises `Unreadable` if it has none."""
    reading = _Reading(source)
    found = list(islice(reading.results(most_requests=limit * _PREVIEW_REQUESTS), limit))
    if limit and not found:
        cause = reading.first_absence or f"{reading.start} lists none"
        raise Unreadable(
            f"No page could be read: {cause}. Only public pages with text of their own are read."
        )
    return found


class _Reading:
    """One pass over a source."""

    def __init__(self, source: PageSource, step: Callable[[], None] = lambda: None) -> None:
        self._step = step
        self.visitor, self.is_sitemap = Visitor(source.origin), source.is_sitemap
        given = source.path.strip()
        start = self.visitor.path_of(given)
        if not start and "//" not in given:  # the script prefix may be left off
            start = self.visitor.path_of(f"{self.visitor.prefix}/{given.lstrip('/')}")
        if not start:
            raise Unreadable(f"“{source.path}” is not a path on {self.visitor.host}. Write it like /help/.")
        self.start = start
        self.first_absence = ""
        self._waiting: deque[tuple[str, int]] = deque()  # each with its clicks from the start
        self._known: set[str] = set()
        self._robots: RobotFileParser | None = None
        self._left_out: str | None = None  # the first page beyond a limit

    def results(self, most_requests: int | None = None) -> Iterator[Document | Skipped]:
        contents: set[int] = set()
        titles: dict[str, str] = {}
        for path, page, clicks in islice(self._pages(), most_requests):
            result = page.result
            if isinstance(result, Document):
                content = hash((result.title if result.title != path else "", _without_links(result.text)))
                if content in contents or titles.get(page.canonical or "") == result.title:
                    result = None
                    if page.canonical is None and "?" not in path:
                        continue  # its links too, since relative ones can lead to it again for ever
                elif self.is_sitemap or "?" not in path or path == self.start:
                    contents.add(content)
                    titles[path] = result.title
                else:
                    result = None  # a list's later page, which is read for its links
            self._follow(path, page, clicks)
            if result:
                yield result
            elif page.absence and not self.first_absence:
                self.first_absence = f"{path} {page.absence}"
        if self._left_out:
            yield Skipped(
                self._left_out,
                f"Links are followed to {MOST_LINKED_PAGES:,} pages and {_MOST_CLICKS} clicks from"
                f" {self.start}, and this page lies beyond. Give a narrower path, or a sitemap.",
            )

    def read(self, path: str) -> Page:
        self._step()
        may_act = not (self.is_sitemap or is_same_page(self.visitor, self.start, path))
        answer = self.visitor.get(path, PAGE_KINDS, MOST_PAGE_BYTES, may_act=may_act)
        return read_answer(self.visitor, path, answer)

    def covers(self, path: str) -> bool:
        folder = re.sub(r"/(index\.\w+)?$", "", self.start.partition("?")[0])
        return f"{path.partition('?')[0]}/".startswith(f"{folder}/")

    def _pages(self) -> Iterator[tuple[str, Page, int]]:
        done, put_off = set[str](), set[str]()
        if self.is_sitemap:
            for path in listed_paths(self.visitor, self.start):
                self._add(path, 0)
        else:
            first = self._first_page()
            done |= self._known
            yield first
        while self._waiting:
            path, clicks = self._waiting.popleft()
            page = self.read(path)
            done.add(path)
            if page.canonical and not self.is_sitemap:
                self._add_link(page.canonical, clicks)
            if page.canonical in self._known and page.canonical not in done and path not in put_off:
                put_off.add(path)  # so that of two copies, the one at the proper address is kept
                self._waiting.append((path, clicks))
            else:
                yield path, page, clicks

    def _first_page(self) -> tuple[str, Page, int]:
        path, answer = open_start(self.visitor, self.start, PAGE_KINDS, MOST_PAGE_BYTES, self.covers)
        if answer.body is None:
            raise Unreadable(f"{path} is {answer.kind}, not a web page. If it is a sitemap, add it as one.")
        if not self.covers(path):  # it has gained a language
            self.start = path
        self._known |= {self.start, path}
        return path, read_answer(self.visitor, path, answer), 0

    def _follow(self, path: str, page: Page, clicks: int) -> None:
        if self.is_sitemap:
            if page.moved_to and is_same_page(self.visitor, path, page.moved_to):
                self._add(page.moved_to, 0)
            return
        for link in dict.fromkeys(page.links):
            self._add_link(self.visitor.path_of(link, page.base), clicks + 1)
        self._add_link(page.moved_to, clicks + 1)

    def _add_link(self, path: str | None, clicks: int) -> None:
        if not path or path in self._known or not self.covers(path):
            return
        query = path.partition("?")[2]
        if (query and not _LIST_PAGE.fullmatch(query)) or not self._robots_allow(path):
            return
        if clicks > _MOST_CLICKS or len(self._known) >= MOST_LINKED_PAGES:
            self._left_out = self._left_out or path
        else:
            self._add(path, clicks)

    def _add(self, path: str, clicks: int) -> None:
        if path not in self._known:
            self._known.add(path)
            self._waiting.append((path, clicks))

    def _robots_allow(self, path: str) -> bool:
        if self._robots is None:
            answer = self.visitor.get(f"{self.visitor.prefix}/robots.txt", ("text/plain", "text/html"), 2**20)
            self._robots = RobotFileParser()
            self._robots.parse(
                filter(str.strip, (answer.body or b"").decode("utf-8-sig", "replace").splitlines())
            )
        # A rule against the start itself, such as a staging site's, is overruled by the operator's choice.
        return self._robots.can_fetch(AGENT, path) or not self._robots.can_fetch(AGENT, self.start)


def _without_links(text: str | None) -> str:
    return re.sub(r"\]\([^()\s]*\)", "", text or "")
