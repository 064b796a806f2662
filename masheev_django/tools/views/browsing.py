"""Makes the requests of one call as a browser would: with its cookies, and following redirects."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, unquote_plus, urljoin, urlsplit

from django.conf import settings
from django.contrib.auth import REDIRECT_FIELD_NAME
from django.contrib.messages.storage.session import SessionStorage
from django.shortcuts import resolve_url
from django.urls import NoReverseMatch, Resolver404, get_script_prefix, resolve, reverse

from ...compat import close_response
from ...conf import exceeds, limits
from ..context import ToolContext
from ..json_values import to_json_value
from .cookies import CallCookies
from .pages.text import Page
from .requests import ToolRequest, keep_changes, send
from .routes import Target

_MOST_REDIRECTS = 5
_ACCEPT_PAGE = "text/html, */*;q=0.8"


class Exchange:
    """A request and its response."""

    def __init__(self, request: ToolRequest, response: Any) -> None:
        self.request, self.response = request, response
        self.status: int = response.status_code
        moved = response.get("Location") if 300 <= self.status < 400 else None
        self.location: str = response.get("HX-Redirect") or moved or ""

    @property
    def url(self) -> str:
        request = self.request  # not `build_absolute_uri`, which raises for a host that is not allowed
        return f"{request.scheme}://{request.META['HTTP_HOST']}{request.get_full_path()}"

    @property
    def context(self) -> dict[str, Any]:
        return getattr(self.response, "context_data", None) or {}

    @property
    def renews_session(self) -> bool:
        return self.request.masheev_call.renews_session

    @property
    def asks_to_sign_in(self) -> bool:
        """Tells whether it seems to redirect to a sign-in page, which is told where to come back to."""
        return bool(self._return_names) or self._leads_to_login

    @property
    def surely_asks_to_sign_in(self) -> bool:
        names = self._return_names
        return REDIRECT_FIELD_NAME in names or bool(names and self._leads_to_login)

    @property
    def _return_names(self) -> set[str]:
        pairs = parse_qsl(urlsplit(self.location).query)
        return {name for name, value in pairs if unquote(urlsplit(value).path) == self.request.path}

    @property
    def _leads_to_login(self) -> bool:
        target = urlsplit(self.location)
        with suppress(NoReverseMatch):
            login = urlsplit(resolve_url(settings.LOGIN_URL))
            return bool(self.location) and target.path == login.path and login.netloc in ("", target.netloc)
        return False

    @cached_property
    def body(self) -> Any:
        """The response's JSON, `Page` or text, or a sentence about a file."""
        response = self.response
        kind = response.get("Content-Type", "").partition(";")[0].strip().lower()
        is_json = kind.endswith(("/json", "+json"))
        if kind == "text/event-stream" or not (is_json or kind.startswith("text/") or kind.endswith("xml")):
            return f"The site answered with {kind}, which cannot be read here." if kind else None
        text = self._content().decode(response.charset, "replace")
        if settings.DEBUG and self.status >= 400 and "DEBUG = True" in text:
            return None  # Django's technical page, which lists URLs and settings
        if is_json:
            with suppress(ValueError, RecursionError):
                return json.loads(text)
        return Page(text) if "html" in kind else text

    def _content(self) -> bytes:
        if not self.response.streaming:
            return bytes(self.response.content)
        content = bytearray()
        for chunk in self.response:
            content += chunk
            if exceeds(len(content), limits().result_bytes):
                break
        return bytes(content)


class Browser:
    """Sends one call's requests. Leaving it closes their responses.

    With `leaves_trace=False`, the visitor's session and cookies stay as they were.
    """

    def __init__(self, ctx: ToolContext, arguments: dict[str, Any], *, leaves_trace: bool = True) -> None:
        self._ctx, self._arguments, self.leaves_trace = ctx, arguments, leaves_trace
        self._cookies = CallCookies(ctx)
        self._responses: list[Any] = []

    def __enter__(self) -> Self:
        # A page would use up the flash messages that wait for the visitor.
        self._waiting_flash = self._ctx.session.pop(SessionStorage.session_key, None)
        return self

    def __exit__(self, *error: object) -> None:
        if self._waiting_flash is not None:
            self._ctx.session[SessionStorage.session_key] = self._waiting_flash
        for response in self._responses:
            close_response(response)

    def send(
        self,
        method: str,
        target: Target,
        query: str = "",
        body: str = "",
        *,
        content_type: str = "",
        wants_page: bool = False,
        referrer: str = "",
        on_trial: bool = False,
    ) -> Exchange:
        """Sends a request. What one `on_trial` does to the session and cookies counts only after `keep`."""
        given = {
            "CONTENT_TYPE": content_type,
            "HTTP_ACCEPT": _ACCEPT_PAGE * wants_page,
            "HTTP_REFERER": referrer,
        }
        headers = {name: value for name, value in given.items() if value}
        request, response = send(self._ctx, self._cookies, target, method, query, body, headers)
        self._responses.append(response)
        exchange = Exchange(request, response)
        if not on_trial:
            self.keep(exchange)
        return exchange

    def keep(self, exchange: Exchange) -> None:
        if self.leaves_trace:
            keep_changes(exchange.request, exchange.response)

    def follow(self, exchange: Exchange) -> Exchange:
        """Follows redirects by GET for as long as that is safe, and returns the last exchange."""
        wants_page = exchange.request.META["HTTP_ACCEPT"] == _ACCEPT_PAGE
        for _ in range(_MOST_REDIRECTS):
            repeats_write = exchange.status in (307, 308) and exchange.request.method != "GET"
            if not exchange.location or repeats_write or exchange.asks_to_sign_in or exchange.renews_session:
                break
            address = urlsplit(urljoin(exchange.url, exchange.location))
            path, prefix = unquote(address.path), get_script_prefix()
            is_ours = address[:2] == urlsplit(exchange.url)[:2] and path.startswith(prefix)
            if not is_ours or self._was_supplied(exchange.location, path, address.query):
                break
            exchange = self.send("GET", Target(path[len(prefix) - 1 :]), address.query, wants_page=wants_page)
        return exchange

    def _was_supplied(self, location: str, path: str, query: str) -> bool:
        """Tells whether an argument chose the address, which would let the model open any page."""
        written = unquote(urlsplit(location).path)
        if {".", ".."} & {*written.split("/")[1:], *path.split("/")}:
            return True
        fixed = _fixed_words(path)
        for text in _texts(to_json_value(self._arguments)):
            if (words := _words(text)) and words <= fixed:  # it may have picked the view
                return True
            if "=" in text and unquote_plus(text.rpartition("?")[2]) in unquote_plus(query):
                return True
            with suppress(ValueError):
                given = unquote(urlsplit(text.strip()).path)
                if given.strip("/") and given.strip("/") in (written.strip("/"), path.strip("/")):
                    return True
                if "/" in given and given.strip("/") and path.rstrip("/").endswith(given.rstrip("/")):
                    return True
            with suppress(NoReverseMatch):  # `redirect` also takes a URL's name
                if unquote(reverse(text)) == path:
                    return True
        return False


def _fixed_words(path: str) -> set[str]:
    """Returns the words of a path that its URL pattern spells out, and does not capture."""
    with suppress(Resolver404):
        match = resolve(path[len(get_script_prefix()) - 1 :])
        for captured in (*match.args, *match.captured_kwargs.values()):  # type: ignore[attr-defined]
            path = re.sub(rf"(?<![^\W_]){re.escape(str(captured))}(?![^\W_])", "/", path, count=1)
    return _words(path)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
