"""Gets the site's own pages through its middleware, in this thread, as an anonymous visitor."""

import logging
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import Context
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urljoin, urlsplit

from asgiref.sync import async_to_sync
from django.conf import settings
from django.contrib.sessions.backends.base import SessionBase
from django.core.exceptions import DisallowedHost
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import setting_changed
from django.db import connections, transaction
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import ResolverMatch, set_script_prefix
from django.utils import timezone, translation
from django.utils.crypto import salted_hmac
from django.utils.encoding import iri_to_uri
from django.views.generic import TemplateView

from ... import compat
from ..document import Unreadable
from .repeated_errors import OncePerDay

logger = logging.getLogger("masheev.knowledge")

AGENT = "masheev-django"
# A retired address that is nobody's. A site may trust a local or a private one, as with INTERNAL_IPS.
_REMOTE_ADDRESS = "192.88.99.1"
_LONGEST_PATH = 1700
_LONGEST_STREAM = 30  # seconds
_VERBS = "add|delete|remove|clear|toggle|vote|like|(un)?subscribe|(log|sign)[-_]?out|set[-_]?lang(uage)?"
_ACTING_ROUTE = re.compile(rf"(^|[/^])({_VERBS})([-_](to|from)[-_]\w+)?($|[/$])")
_ACTING_NAME = re.compile(rf"(^|[-_])({_VERBS})($|[-_](to|from)[-_])")


@dataclass(frozen=True, slots=True)
class Answer:
    """A response. `body` is None unless its type was asked for, and `problem` is a failure that may pass."""

    status: int
    problem: str = ""
    location: str = ""  # absolute
    kind: str = ""
    robots: str = ""
    body: bytes | None = None
    charset: str = "utf-8"
    is_paged: bool = False  # a sitemap of Django's, which goes on at ?p=2


class Visitor:
    """Reads one host. Its paths are percent-encoded, start with the script prefix, and may have a query."""

    def __init__(self, origin: str) -> None:
        try:
            given = urlsplit(origin.strip().lower())
            port = given.port
        except ValueError:
            given, port = urlsplit(""), None
        if given.scheme not in ("http", "https") or not given.hostname or given.path.strip("/"):
            raise Unreadable(f"“{origin}” is not a site's address. Write it like https://shop.example.")
        self._scheme = "https" if settings.SECURE_SSL_REDIRECT else given.scheme
        self.host = given.netloc.removesuffix(f":{port}") if port in (80, 443) else given.netloc
        self.origin = f"{self._scheme}://{self.host}"
        self.prefix = quote((settings.FORCE_SCRIPT_NAME or "").rstrip("/"))
        # Nothing of the caller's request, such as its tenant, reaches a page, and no page changes it.
        self._context = Context()
        try:
            self._request(f"{self.prefix}/").get_host()
        except DisallowedHost:
            raise Unreadable(
                f"{self.host} is not in ALLOWED_HOSTS. Only this site's own pages can be read, so name one of"
                " its hosts."
            ) from None

    def path_of(self, link: str, base: str = "/", *, also_on: str = "") -> str | None:
        """Returns where a link leads in one spelling, or None if that is not on this site."""
        try:
            address = urlsplit(urljoin(urljoin(self.origin, base), link.strip()))
            path = quote(unquote_to_bytes(address.path or "/"), safe="/:@!$&'()*+,;=")
            query = iri_to_uri(address.query)
        except ValueError:
            return None
        if (
            address.scheme not in ("http", "https")
            or host_of(address.geturl()) not in (self.host, also_on or self.host)
            or not path.startswith(f"{self.prefix}/")
            or path.startswith("//")
            or {".", ".."} & set(path.split("/"))
            or len(path) + len(query) > _LONGEST_PATH
        ):
            return None
        return f"{path}?{query}" if query else path

    def get(self, path: str, kinds: tuple[str, ...], most_bytes: int, *, may_act: bool = False) -> Answer:
        """Sends a GET. With `may_act`, a view that seems to change something is not called."""
        request = self._request(path)
        request.may_act = may_act
        return self._context.run(self._get, request, kinds, most_bytes)

    def _get(self, request: "_Request", kinds: tuple[str, ...], most_bytes: int) -> Answer:
        set_script_prefix(settings.FORCE_SCRIPT_NAME or "/")
        with translation.override(settings.LANGUAGE_CODE), timezone.override(None), ExitStack() as stack:
            # A page's failed query must not spoil a transaction that the caller is in.
            inside = [each.alias for each in connections.all(initialized_only=True) if each.in_atomic_block]
            for alias in inside:
                stack.enter_context(transaction.atomic(alias))
            try:
                response = _handler()(request)  # which sends no signal that closes database connections
                stack.callback(compat.close_response, response)
                answer = self._answer(request, response, kinds, most_bytes)
            except Exception:
                logger.exception("The page %r could not be read.", request.path)
                answer = Answer(500, "It failed while it was being sent. The site's log has the cause.")
            for alias in inside if answer.status >= 500 else ():
                transaction.set_rollback(True, alias)
            return answer

    def _answer(self, request: HttpRequest, response: Any, kinds: tuple[str, ...], most_bytes: int) -> Answer:
        status = response.status_code
        if status >= 500 or status in (408, 429):
            return Answer(status, f"It answered {status} {response.reason_phrase}. See the site's log.")
        if 300 <= status < 400:
            return Answer(status, location=urljoin(self.origin + request.path, response.get("Location", "")))
        kind = response.get("Content-Type", "").partition(";")[0].strip().lower()
        if status != 200 or not kind.endswith(kinds):
            return Answer(status, kind=kind)
        body = _body(response, most_bytes)
        if body is None:
            return Answer(status, f"It was still being sent after {_LONGEST_STREAM} seconds.")
        if len(body) > most_bytes:
            return Answer(status, f"It is larger than {most_bytes // 2**20} MB. Split it.")
        return Answer(
            status,
            kind=kind,
            robots=response.get("X-Robots-Tag", ""),
            body=body,
            charset=response.charset,
            is_paged=_may_have_later_pages(request, response),
        )

    def _request(self, path: str) -> "_Request":
        path, _, query = path.partition("?")
        return _Request(
            {
                "REQUEST_METHOD": "GET",
                "SCRIPT_NAME": "",
                "PATH_INFO": unquote_to_bytes(path.removeprefix(self.prefix)).decode("latin-1"),
                "QUERY_STRING": query,
                "SERVER_NAME": urlsplit(self.origin).hostname,
                "SERVER_PORT": str(urlsplit(self.origin).port or (443 if self._scheme == "https" else 80)),
                "SERVER_PROTOCOL": "HTTP/1.1",
                "REMOTE_ADDR": _REMOTE_ADDRESS,
                "HTTP_HOST": self.host,
                "HTTP_ACCEPT": "text/html, */*;q=0.8",
                "HTTP_USER_AGENT": AGENT,
                "wsgi.input": BytesIO(),
                "wsgi.url_scheme": self._scheme,
            }
        )


def _may_have_later_pages(request: HttpRequest, response: Any) -> bool:
    """Only a full page of a sitemap has another after it. Asking needlessly would log a 404."""
    urls = (getattr(response, "context_data", None) or {}).get("urlset")
    sections = request.resolver_match and request.resolver_match.kwargs.get("sitemaps")
    if urls is None or not sections:
        return urls is not None
    limits = [getattr(each, "limit", 0) for each in sections.values()]
    return any(not isinstance(limit, int) or len(urls) >= limit for limit in limits)


def host_of(address: str) -> str:
    """Returns an address's host, with its port unless that is a usual one, or "" if it has none."""
    try:
        return urlsplit(address).netloc.lower().removesuffix(":80").removesuffix(":443")
    except ValueError:
        return ""


class _UnsavedSession(SessionBase):
    """Is stored nowhere. Its key never changes, so a site that keeps a basket for each key keeps one."""

    def __init__(self) -> None:
        super().__init__(salted_hmac("masheev.pages", "session", algorithm="sha256").hexdigest()[:32])

    def load(self) -> dict[str, Any]:
        return {}

    def exists(self, session_key: str) -> bool:
        return False

    def create(self) -> None:
        pass

    def save(self, must_create: bool = False) -> None:
        pass

    def delete(self, session_key: str | None = None) -> None:
        pass


class _Request(compat.CacheSkippingRequestMixin, WSGIRequest):
    """Passes the page cache by, whose copy may be of a page that has since become private."""

    may_act = False

    def __setattr__(self, name: str, value: Any) -> None:
        is_session = name == "session" and isinstance(value, SessionBase)
        super().__setattr__(name, _UnsavedSession() if is_session else value)


logging.getLogger("django.request").addFilter(OncePerDay(_Request))


def _body(response: Any, most_bytes: int) -> bytes | None:
    """Reads a little more than `most_bytes` at most. Returns None if a stream goes on for too long."""
    if not response.streaming:
        return bytes(response.content)
    body, deadline = bytearray(), time.monotonic() + _LONGEST_STREAM

    def wants_more(chunk: bytes) -> bool:
        body.extend(chunk)
        return len(body) <= most_bytes and time.monotonic() < deadline

    async def read() -> None:
        async for chunk in response:
            if not wants_more(chunk):
                break

    if response.is_async:
        async_to_sync(read)()
    else:
        all(map(wants_more, response))
    return bytes(body) if time.monotonic() < deadline else None


def _before_view(request: _Request, match: ResolverMatch) -> None:
    # The pattern and its name tell, and not the path: /help/<slug>/ may well have a page called "delete".
    if (
        request.may_act
        and getattr(match.func, "view_class", None) is not TemplateView
        and (_ACTING_ROUTE.search(match.route) or _ACTING_NAME.search(match.url_name or ""))
    ):
        match.func = lambda request, *args, **kwargs: HttpResponse(status=204)


@cache
def _handler() -> Callable[[HttpRequest], HttpResponseBase]:
    return compat.build_request_handler(_before_view)


@receiver(setting_changed)
def _reload(**kwargs: Any) -> None:
    _handler.cache_clear()
