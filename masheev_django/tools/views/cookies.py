"""Gives a view tool's requests the visitor's cookies, and takes those that its responses set."""

import time
from contextlib import suppress
from http.cookiejar import http2time  # type: ignore[attr-defined]
from http.cookies import Morsel, SimpleCookie

from django.http import HttpResponseBase
from django.utils.encoding import escape_uri_path

from ..context import ToolContext
from ..cookie_jar import Cookie, WorkingJar, is_shared_with_views

_ATTRIBUTES = ("domain", "secure", "httponly", "samesite", "partitioned")


class CallCookies:
    """The cookies of one call. The login and CSRF cookies are never among them."""

    def __init__(self, ctx: ToolContext) -> None:
        self._working = ctx.cookie_jar or WorkingJar()
        self._path = "/"  # of the last request

    def pairs(self, path: str) -> list[str]:
        """Returns `name=value`, as WSGI has it, for each cookie that a browser would send to this path."""
        self._path = escape_uri_path(path)
        quote = SimpleCookie().value_encode
        values = self._working.jar.values_for(self._path)
        return [f"{name}={quote(value)[1]}".encode().decode("latin-1") for name, value in values]

    def take(self, response: HttpResponseBase) -> None:
        by_hand = SimpleCookie(response.headers.get("Set-Cookie", ""))
        for morsel in (*by_hand.values(), *response.cookies.values()):
            if is_shared_with_views(morsel.key):
                self._working.set(self._cookie(morsel))

    def _cookie(self, morsel: "Morsel[str]") -> Cookie:
        folder = self._path.rpartition("/")[0] or "/"
        cookie = Cookie(
            name=morsel.key,
            value=morsel.value,
            path=morsel["path"] if morsel["path"].startswith("/") else folder,
            expires=_expiry(morsel),
            attributes={name: morsel[name] for name in _ATTRIBUTES if morsel.get(name)},
        )
        cookie.value = cookie.live_value
        return cookie


def _expiry(morsel: "Morsel[str]") -> float | None:
    with suppress(ValueError):
        return time.time() + int(morsel["max-age"])
    expires: float | None = http2time(str(morsel["expires"]))
    return expires
