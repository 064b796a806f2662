"""The cookies that view tools send and set, and how they are kept in step with a browser's."""

import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from django.conf import settings
from pydantic import BaseModel, Field

RECEIPT_COOKIE = "masheev_receipt"
MOST_COOKIE_BYTES = 4096  # of a name and its value, as in a browser
MOST_JAR_BYTES = 16_384  # of the browser's cookies, and again of those that views set
_OVERHEAD_BYTES = 64  # counted for each cookie, which bounds their number too


def is_shared_with_views(name: str) -> bool:
    """The login and CSRF cookies never enter a jar, from either side."""
    return name not in ("", settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME, RECEIPT_COOKIE)


class Cookie(BaseModel):
    """A cookie that a view set or deleted."""

    name: str
    value: str | None = Field(repr=False)  # None deletes it
    path: str = "/"
    expires: float | None = None
    attributes: dict[str, str | bool] = {}  # the others, such as HttpOnly, for the browser
    replaces: str | None = Field(default=None, repr=False)  # the value that the view was sent
    number: int = 0  # its place among the jar's changes

    @property
    def live_value(self) -> str | None:
        return None if self.expires is not None and self.expires <= time.time() else self.value

    def is_sent_to(self, path: str) -> bool:
        """The path-match of RFC 6265."""
        return path == self.path or path.startswith(self.path.removesuffix("/") + "/")


class Jar(BaseModel):
    """The cookies that a browser last showed, and the changes that views have made since.

    A browser is given a receipt with each change, as one more cookie. So whatever it shows beside that
    receipt is newer than the change. With no browser, the changes are the whole jar.
    """

    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    shown: dict[str, str] = Field(default={}, repr=False)
    shown_at: str = ""  # the path to which the browser sent them
    changes: list[Cookie] = []
    # The numbers of the last change that was made, that was sent to the browser, and that it has confirmed.
    made: int = 0
    sent: int = 0
    confirmed: int = 0

    def values_for(self, path: str) -> list[tuple[str, str]]:
        """Lists the names and values that a browser would send to a path, longer paths first."""
        values = self._values(path)
        slots = sorted(values, key=lambda slot: -len(slot[1]))
        return [(slot[0], value) for slot in slots if (value := values[slot]) is not None]

    def value_of(self, cookie: Cookie) -> str | None:
        """Returns the present value of the cookie with this one's name and path."""
        return self._values(cookie.path).get(self._slot(cookie))

    def add(self, cookie: Cookie) -> None:
        """Notes a change, unless the cookie has had another value since the view read it."""
        if self.value_of(cookie) != cookie.replaces:
            return
        self.made += 1
        added = cookie.model_copy(update={"number": self.made})
        for earlier in [each for each in self.changes if (each.name, each.path) == (added.name, added.path)]:
            if earlier.number > self.sent:  # the browser never needs to hear of it
                added.replaces = earlier.replaces
            if earlier.number > self.sent or not self._is_shown(earlier):
                self.changes.remove(earlier)
        self.changes.append(added)
        while sum(len(each.model_dump_json(exclude={"replaces"})) for each in self.changes) > MOST_JAR_BYTES:
            del self.changes[0]

    def exchange(self, shown: Mapping[str, str], path: str, receipt: str) -> tuple[list[Cookie], str]:
        """Takes the cookies that a browser sent to `path`. Returns those to set in it, and any receipt."""
        ours = re.fullmatch(rf"{self.id}\.([0-9]{{1,12}})", receipt)
        received = min(int(ours[1]), self.sent) if ours else self.confirmed
        if received < self.confirmed:  # a later request, as from another tab, overtook this one
            return [], f"{self.id}.{self.confirmed}"
        self.shown, self.shown_at, self.confirmed = _within_bounds(shown), path, received
        expected: dict[str, str | None] = dict(shown)
        kept = []
        for change in self.changes:
            if not self._is_shown(change):  # the browser will never show it here, so ours is the only copy
                if change.number > received or change.live_value is not None:
                    kept.append(change)
            elif change.number > received and expected.get(change.name) == change.replaces:
                expected[change.name] = change.live_value
                kept.append(change)
        self.changes, self.sent = kept, self.made
        unconfirmed = [change for change in kept if change.number > received]
        return unconfirmed, f"{self.id}.{self.sent}" if unconfirmed else ""

    def _values(self, path: str) -> dict[tuple[str, str], str | None]:
        values: dict[tuple[str, str], str | None] = {(name, ""): value for name, value in self.shown.items()}
        return values | {self._slot(each): each.live_value for each in self.changes if each.is_sent_to(path)}

    def _is_shown(self, cookie: Cookie) -> bool:
        return bool(self.shown_at) and cookie.is_sent_to(self.shown_at)

    def _slot(self, cookie: Cookie) -> tuple[str, str]:
        """A browser does not say which path a cookie has, so those that it shows go by name alone."""
        return cookie.name, "" if self._is_shown(cookie) else cookie.path


@dataclass(slots=True)
class WorkingJar:
    """One call's copy of a jar, and its changes, which the engine stores with the call's result."""

    jar: Jar = field(default_factory=Jar)
    changes: list[Cookie] = field(default_factory=list)

    def set(self, cookie: Cookie) -> None:
        if len(cookie.name) + len(cookie.value or "") <= MOST_COOKIE_BYTES:
            cookie.replaces = self.jar.value_of(cookie)
            self.jar.add(cookie)
            self.changes.append(cookie)


def _within_bounds(cookies: Mapping[str, str]) -> dict[str, str]:
    """Leaves out the largest cookies, if they do not all fit."""
    room, kept = MOST_JAR_BYTES, {}
    for name, value in sorted(cookies.items(), key=lambda pair: len(pair[0]) + len(pair[1])):
        room -= len(f"{name}{value}".encode(errors="replace")) + _OVERHEAD_BYTES
        if room >= 0:
            kept[name] = value
    return kept
