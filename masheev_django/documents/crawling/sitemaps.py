"""Lists the pages that a sitemap, or an index of sitemaps, names."""

import zlib
from xml.parsers import expat

from ..document import Closed, Unreadable
from ..html import Html
from .start import open_start
from .visitor import Answer, Visitor, host_of

MOST_LISTED_PAGES = 10_000
_MOST_SITEMAPS = 200
_MOST_BYTES = 20 * 2**20
_KINDS = ("xml", "gzip", "text/html", "text/plain", "octet-stream")


def listed_paths(visitor: Visitor, start: str) -> list[str]:
    """Returns the paths on the visitor's host, once each. Raises `Unreadable` if any sitemap is broken."""
    pages: dict[str, None] = {}
    sitemaps = [start]
    for sitemap in sitemaps:  # which grows
        try:
            path, answer = open_start(visitor, sitemap, _KINDS, _MOST_BYTES)
            is_index, paths = _entries(visitor, path, answer)
        except Closed:
            if sitemap == start:
                raise
            continue
        if is_index:
            sitemaps += [each for each in dict.fromkeys(paths[: _MOST_SITEMAPS + 1]) if each not in sitemaps]
        else:
            pages |= dict.fromkeys(paths)
        if sitemap == start and answer.is_paged and "?" not in path:
            _add_later_pages(visitor, path, pages)
        if len(pages) > MOST_LISTED_PAGES or len(sitemaps) > _MOST_SITEMAPS:
            raise Unreadable(
                f"{start} lists more than {MOST_LISTED_PAGES:,} pages or {_MOST_SITEMAPS} sitemaps. Give the"
                " sitemap of one section, or declare a source in code."
            )
    return list(pages)


def _add_later_pages(visitor: Visitor, path: str, pages: dict[str, None]) -> None:
    """Without an index, nothing links to the later pages of one of Django's sitemaps."""
    for number in range(2, _MOST_SITEMAPS):
        answer, before = visitor.get(f"{path}?p={number}", _KINDS, _MOST_BYTES), len(pages)
        if answer.problem:
            raise Unreadable(f"{path}?p={number} could not be read. {answer.problem}")
        if answer.status == 200:
            pages |= dict.fromkeys(_entries(visitor, path, answer)[1])
        if not before < len(pages) <= MOST_LISTED_PAGES:
            return


def _entries(visitor: Visitor, path: str, answer: Answer) -> tuple[bool, list[str]]:
    """Returns whether a sitemap is an index, and its paths."""
    root, addresses, body = "", list[str](), answer.body or b""
    try:
        if body.startswith(b"\x1f\x8b"):
            body = zlib.decompressobj(wbits=31).decompress(body, _MOST_BYTES)
        root, addresses = _parse(body.lstrip())
        cause = f"it starts with <{root}>"
    except (expat.ExpatError, zlib.error, ValueError, LookupError) as error:
        cause = str(error)
    if root not in ("urlset", "sitemapindex"):
        if answer.kind == "text/html":
            if Html(body).asks_for_password():
                raise Closed(f"{path} asks for a password. Only pages that need no sign-in can be read.")
            cause = "it is a web page"
        raise Unreadable(f"{path} is not a valid sitemap: {cause}. Give the path of an XML sitemap.")
    # django.contrib.sites and Wagtail write the host that is in the database, which is often example.com.
    hosts = {host_of(each) for each in addresses} - {""}
    if visitor.host not in hosts and len(hosts) > 1:
        raise Unreadable(
            f"{path} lists no page on {visitor.host}. Name a host that it has, such as {min(hosts)}."
        )
    alias = "" if visitor.host in hosts else next(iter(hosts), "")
    paths = (visitor.path_of(each, path, also_on=alias) for each in addresses)
    return root == "sitemapindex", [each for each in paths if each]


def _parse(xml: bytes) -> tuple[str, list[str]]:
    """Returns the root's name and each entry's address. No tree is built, and no entity can be declared."""
    names: list[str] = []
    roots: list[str] = []
    addresses: list[str] = []

    def start(name: str, attributes: object) -> None:
        names.append(name.rpartition(":")[2])
        if len(names) == 1:
            roots.append(names[0])
        elif names[2:4] == ["loc"]:  # an image's is deeper
            addresses.append("")

    def text(data: str) -> None:
        if names[2:4] == ["loc"]:
            addresses[-1] += data

    def refuse(*declaration: object) -> None:
        raise ValueError("it has a DOCTYPE")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, lambda name: names.pop()
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, refuse
    parser.Parse(xml, True)
    return roots[0], [each.strip() for each in addresses if each.strip()]
