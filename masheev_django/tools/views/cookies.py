"""Gives a view tool's requests the visitor's cookies, and takes those that its responses set."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.cookiejar import http2time  # type: ignore[attr-defined]
from http.cookies import Morsel, SimpleCookie
from typing import Any

from django.contrib.messages.storage.cookie import CookieStorage
from django.http import HttpResponseBase
from django.utils.encoding import escape_uri_path

from ..context import ToolContext
from ..cookie_jar import Cookie, WorkingJar, is_shared_with_views

_FLASH = CookieStorage.cookie_name
_ATTRIBUTES = ("domain", "secure", "httponly", "samesite", "partitioned")


class CallCookies:
    """The cookies of one call. The login and CSRF cookies are never among them."""

    def __init__(self, ctx: ToolContext) -> None:
        self._working = ctx.cookie_jar or WorkingJar()
        self._path = "/"  # of the last request
        self._has_written = False
        # A page would use up the flash messages that wait for the visitor, so the call then keeps its own.
        self._own_flash = WorkingJar() if _FLASH in dict(self._working.jar.values_for("/")) else None

    def pairs(self, path: str) -> list[str]:
        """Returns `name=value`, as WSGI has it, for each cookie that a browser would send to this path."""
        self._path = escape_uri_path(path)
        quote = SimpleCookie().value_encode
        values = self._working.jar.values_for(self._path)
        if self._own_flash:
            values = [each for each in values if each[0] != _FLASH] + self._own_flash.jar.values_for(
                self._path
            )
        return [f"{name}={quote(value)[1]}".encode().decode("latin-1") for name, value in values]

    def watched(self, cookies: dict[str, str], method: str) -> dict[str, str]:
        """Wraps the last request's `COOKIES`, to learn whether its answer rests on one that is not known."""
        follows_write, self._has_written = self._has_written, self._has_written or method != "GET"
        if follows_write or not self._working.jar.shown_at:
            return cookies
        return _WatchedCookies(cookies, partial(self._working.note_reading, path=self._path))

    def take(self, response: HttpResponseBase) -> None:
        by_hand = SimpleCookie(response.headers.get("Set-Cookie", ""))
        for morsel in (*by_hand.values(), *response.cookies.values()):
            if is_shared_with_views(morsel.key):
                own = self._own_flash if morsel.key == _FLASH else None
                (own or self._working).set(self._cookie(morsel))

    def _cookie(self, morsel: "Morsel[str]") -> Cookie:
        folder = self._path.rpartition("/")[0] or "/"
        cookie = Cookie(
            name=morsel.key,
            value=morsel.value,
            path=morsel["path"] if morsel["path"].startswith("/") else folder,
            set_at=self._path,
            expires=_expiry(morsel),
            attributes={name: morsel[name] for name in _ATTRIBUTES if morsel.get(name)},
        )
        cookie.value = cookie.live_value
        return cookie


class _WatchedCookies(dict[str, str]):
    def __init__(self, cookies: dict[str, str], on_read: Callable[..., None]) -> None:
        super().__init__(cookies)
        self._on_read = on_read

    def __contains__(self, name: object) -> bool:
        found = super().__contains__(name)
        self._on_read(name, found=found)
        return found

    def __getitem__(self, name: str) -> str:
        self.__contains__(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return super().__getitem__(name) if name in self else default

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle, as for a task, is a plain dictionary."""
        return dict, (list(self.items()),)


def _expiry(morsel: "Morsel[str]") -> float | None:
    with suppress(ValueError):
        return time.time() + int(morsel["max-age"])
    expires: float | None = http2time(str(morsel["expires"]))
    return expires
