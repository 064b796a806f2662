"""Which addresses `open_page` may open unasked: those that the site itself has published as pages."""

import logging
import threading
import time
from urllib.parse import urlsplit, urlunsplit

from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.urls import NoReverseMatch, get_script_prefix, reverse
from django.utils.encoding import iri_to_uri, uri_to_iri

from ...conf import config
from ...documents.crawling.sitemaps import listed_paths
from ...documents.crawling.visitor import Visitor
from ...documents.document import Unreadable
from ...models import IndexedDocument
from ...tools import ToolContext, visitor_scope
from ..knowledge.access import Access, document_id
from ..knowledge.sources import has_sources

logger = logging.getLogger("masheev.tools")

_SITEMAP_NAMES = ("django.contrib.sitemaps.views.index", "django.contrib.sitemaps.views.sitemap", "sitemap")
_SITEMAP_SECONDS = 600
_MOST_CACHED_SITEMAPS = 20
_MOST_DOCUMENTS = 20
_READING_PATIENCE_SECONDS = 5

_sitemaps: dict[str, tuple[float, frozenset[str]]] = {}  # by origin: when it was read, and its paths
_reading = threading.Lock()


def address_on(origin: str, url: str) -> str | None:
    """Returns an address from its path on, percent-encoded, or `None` if it is not on this origin."""
    try:
        given = urlsplit(url)
    except ValueError:
        return None
    is_path = url.startswith("/") and not url.startswith("//")
    if not is_path and f"{given.scheme}://{given.netloc}".lower() != origin.lower():
        return None
    return iri_to_uri(urlunsplit(("", "", given.path or "/", given.query, given.fragment)))


def declared_pages() -> dict[str, str]:
    """Returns `MASHEEV["PAGES"]` by path, in the active language."""
    return {_path_of(page): str(about) for page, about in config().pages.items()}


def _path_of(page: str) -> str:
    try:
        return iri_to_uri(page) if page.startswith("/") else reverse(page)
    except NoReverseMatch:
        raise ImproperlyConfigured(
            f"MASHEEV['PAGES'] has {page!r}, which is neither a path nor the name of a URL without arguments."
        ) from None


def is_known_page(ctx: ToolContext, origin: str, address: str) -> bool:
    """Tells whether exactly this address is published. It runs the site's code."""
    if address in declared_pages():
        return True
    # On another origin, the site's own paths say nothing of the page's.
    is_own = urlsplit(origin).netloc.lower() == ctx.visit.host.lower()
    return _is_document(ctx, [origin, ""] if is_own else [origin], address) or (
        is_own and address in _sitemap_paths(origin)
    )


def _is_document(ctx: ToolContext, origins: list[str], address: str) -> bool:
    if not has_sources(ctx.inbox):
        return False
    urls = {origin + spelling for origin in origins for spelling in (address, uri_to_iri(address))}
    with visitor_scope(ctx):
        access = Access(ctx)
        found = IndexedDocument.objects.filter(source__in=access.sources, url__in=urls)
        rows = found.values_list("source", "key", "key_is_number")[:_MOST_DOCUMENTS]
        return bool(access.allowed((source, document_id(key, is_number)) for source, key, is_number in rows))


def _sitemap_paths(origin: str) -> frozenset[str]:
    """One thread reads at a time, so that many calls cost the site one reading."""
    if (paths := _cached(origin)) is not None:
        return paths
    if not _reading.acquire(timeout=_READING_PATIENCE_SECONDS):
        return frozenset()
    try:
        if (paths := _cached(origin)) is None:
            paths = _read_sitemap(origin)
            _sitemaps.pop(origin, None)
            _sitemaps[origin] = time.monotonic(), paths
            if len(_sitemaps) > _MOST_CACHED_SITEMAPS:
                del _sitemaps[next(iter(_sitemaps))]
        return paths
    finally:
        _reading.release()


def _cached(origin: str) -> frozenset[str] | None:
    entry = _sitemaps.get(origin)
    return entry[1] if entry and time.monotonic() - entry[0] < _SITEMAP_SECONDS else None


def _read_sitemap(origin: str) -> frozenset[str]:
    try:
        return frozenset(listed_paths(Visitor(origin), _sitemap_path()))
    except Unreadable as error:
        logger.info("open_page goes without the sitemap: %s", error)
        return frozenset()


def _sitemap_path() -> str:
    for name in _SITEMAP_NAMES:
        try:
            return reverse(name)
        except NoReverseMatch:
            continue
    return f"{get_script_prefix()}sitemap.xml"


@receiver(setting_changed)
def _forget(**kwargs: object) -> None:
    _sitemaps.clear()
