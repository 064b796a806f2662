"""The cookies that view tools send and set, and how they are kept in step with a browser's.

A browser shows a cookie only to the addresses under its path. So it exchanges cookies at several *places*:
at the assistant's own endpoint, which is the *base*, and at `PLACE_SUFFIX` under any other path.
"""

import re
import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple, Self
from uuid import UUID

from django.conf import settings
from django.contrib.messages.storage.cookie import CookieStorage
from pydantic import BaseModel, Field

RECEIPT_COOKIE = "masheev_receipt"
PLACE_SUFFIX = "/masheev-cookies/"
BASE = ""
MOST_COOKIE_BYTES = 4096  # of a name and its value, as in a browser
MOST_JAR_BYTES = 16_384  # of the cookies at the base, of those elsewhere, and of those that views set
_OVERHEAD_BYTES = 64  # counted for each cookie and place, which bounds their number too
_MOST_OWNERS = 20


def is_shared_with_views(name: str) -> bool:
    """The login and CSRF cookies never enter a jar, from either side."""
    return name not in ("", settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME, RECEIPT_COOKIE)


def place_under(path: str) -> str:
    return path.removesuffix("/") + PLACE_SUFFIX


class Owner(NamedTuple):
    """A call whose result is true only if its cookies reach the browser."""

    conversation_id: UUID
    call_id: UUID


class Cookie(BaseModel):
    """A cookie that a view set or deleted."""

    name: str
    value: str | None = Field(repr=False)  # None deletes it
    path: str = "/"
    expires: float | None = None
    attributes: dict[str, str | bool] = {}  # the others, such as HttpOnly, for the browser
    set_at: str = "/"  # the path of the view
    replaces: str | None = Field(default=None, repr=False)  # the value that the view was sent
    number: int = 0  # its place among the jar's changes
    was_sent: bool = False  # to the browser
    owners: list[Owner] = []

    @property
    def live_value(self) -> str | None:
        return None if self.expires is not None and self.expires <= time.time() else self.value

    @property
    def matters(self) -> bool:
        """Tells whether losing it could undo what the view did. A flash message only reports that."""
        return self.value != self.replaces and self.name != CookieStorage.cookie_name

    @property
    def fits_a_header(self) -> bool:
        """Django escapes Latin-1 in a value. On anything else but ASCII, the whole response would fail."""
        value = self.value or ""
        is_plain = f"{self.path}{self.attributes}".isascii() and max(value, default="") <= "\xff"
        return is_plain and len(self.name) + len(value) <= MOST_COOKIE_BYTES

    def is_sent_to(self, path: str) -> bool:
        """The path-match of RFC 6265."""
        return path == self.path or path.startswith(self.path.removesuffix("/") + "/")


class Delivery(NamedTuple):
    """The answer to an exchange."""

    cookies: list[Cookie] = []  # to set in the browser
    receipt: str = ""
    places: list[str] = []  # where the browser is to exchange next


class Jar(BaseModel):
    """The cookies that a browser last showed, and the changes that views have made since.

    A browser is given a receipt with each change, as one more cookie. So whatever it shows beside that
    receipt is newer than the change. With no browser, the changes are the whole jar.
    """

    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    shown: dict[str, str] = Field(default={}, repr=False)
    shown_at: str = ""  # the base's path, once a browser has come
    elsewhere: dict[str, dict[str, str]] = Field(default={}, repr=False)  # what only a place was shown
    changes: list[Cookie] = []
    # The numbers of the last change that was made, and of the last receipt that the base has seen.
    made: int = 0
    confirmed: int = 0
    awaited: list[str] = []  # the places at which a call waits for the browser
    is_away: bool = False  # it was waited for in vain, and has not come since
    saved: list[tuple[UUID, int]] = []  # the last calls and attempts whose changes were added
    lost: list[Owner] = []  # whose changes were dropped, until the model has been told

    def values_for(self, path: str) -> list[tuple[str, str]]:
        """Lists the names and values that a browser would send to a path, longer paths first."""
        values = self._values(path)
        slots = sorted(values, key=lambda slot: -len(slot[1]))
        return [(slot[0], value) for slot in slots if (value := values[slot]) is not None]

    def value_of(self, cookie: Cookie) -> str | None:
        """Returns the present value of the cookie with this one's name and path."""
        values = self._values(cookie.set_at if cookie.is_sent_to(cookie.set_at) else cookie.path)
        if self._is_at_base(cookie):
            return values.get((cookie.name, ""))
        return values.get((cookie.name, cookie.path), values.get((cookie.name, "/")))

    def has_looked_near(self, path: str) -> bool:
        return self._nearest(path) is not None

    def add(self, cookie: Cookie) -> None:
        """Notes a change, unless it cannot be sent or the cookie has changed since the view read it."""
        if not cookie.fits_a_header or self.value_of(cookie) != cookie.replaces:
            self.lose(cookie.owners)
            return
        self.made += 1
        added = cookie.model_copy(update={"number": self.made})
        for earlier in [each for each in self.changes if (each.name, each.path) == (added.name, added.path)]:
            if not earlier.was_sent:  # the browser never needs to hear of it
                added.replaces = earlier.replaces
                added.owners = list(dict.fromkeys([*earlier.owners, *added.owners]))[-_MOST_OWNERS:]
                self.changes.remove(earlier)
        self.changes.append(added)
        while sum(len(each.model_dump_json(exclude={"replaces"})) for each in self.changes) > MOST_JAR_BYTES:
            if not (oldest := self.changes.pop(0)).was_sent:
                self.lose(oldest.owners)

    def lose(self, owners: Iterable[Owner]) -> None:
        self.lost = list(dict.fromkeys([*self.lost, *owners]))[-_MOST_OWNERS:]

    def has_unsent(self, owner: Owner) -> bool:
        return any(owner in each.owners and not each.was_sent for each in self.changes)

    def ask(self, paths: Iterable[str]) -> list[str]:
        """Awaits the browser at the base, under these paths, and where changes wait. Returns those places."""
        places = [BASE, *map(place_under, paths), *map(self._place, self.changes)]
        self.awaited = list(dict.fromkeys([*self.awaited, *places]))
        return places

    def give_up(self) -> None:
        self.awaited, self.is_away = [], True

    def exchange(self, shown: Mapping[str, str], path: str, receipt: str) -> Delivery:
        """Takes the cookies that a browser sent to the base, which is at `path`."""
        received = self._received(receipt)
        if received is None:
            received = self.confirmed
        elif received < self.confirmed:  # a later request, as from another tab, overtook this one
            return Delivery(receipt=f"{self.id}.{self.confirmed}")
        self.shown, self.shown_at, self.confirmed = _within_bounds(shown), path, received
        self.is_away = False
        return self._deliver(BASE, shown, received)._replace(places=self._other_places)

    def exchange_at(self, place: str, shown: Mapping[str, str] | None, receipt: str) -> Delivery:
        """Takes the cookies that a browser sent to another place, or None if it could not reach it."""
        if place not in self._other_places:
            return Delivery()
        others = {key: each for key, each in self.elsewhere.items() if key != place}
        if shown is None:
            self.elsewhere, self.awaited = others, [each for each in self.awaited if each != place]
            return Delivery()
        # A view that is sent two cookies of one name reads the one with the shorter path.
        known = {*self.shown, *(each.name for each in self.changes if self._is_at_base(each))}
        shown = {name: value for name, value in shown.items() if name not in known}
        own = _within_bounds(shown)
        for change in (each for each in self.changes if self._place(each) == place):
            for key in filter(change.is_sent_to, others):  # they were shown it before this change
                others[key] = {name: value for name, value in others[key].items() if name != change.name}
                others[key] |= {name: value for name, value in own.items() if name == change.name}
        while others and sum(_size(key) + _sizes(each) for key, each in others.items()) > MOST_JAR_BYTES:
            del others[next(iter(others))]
        self.elsewhere = others | {place: own}
        return self._deliver(place, shown, self._received(receipt) or 0)

    def _received(self, receipt: str) -> int | None:
        ours = re.fullmatch(rf"{self.id}\.([0-9]{{1,12}})", receipt)
        return min(int(ours[1]), self.made) if ours else None

    def _deliver(self, place: str, shown: Mapping[str, str], received: int) -> Delivery:
        """Gives out a place's changes, but none over a value that its view did not see."""
        expected: dict[str, str | None] = dict(shown)
        kept, due = [], []
        for change in self.changes:
            if self._place(change) != place:
                kept.append(change)
            elif change.was_sent and change.number <= received:
                continue
            elif self._is_set_unread(change) or expected.get(change.name) == change.replaces:
                if not self._is_set_unread(change):
                    expected[change.name] = change.live_value
                due.append(change.model_copy(update={"was_sent": True}))
                kept.append(due[-1])
            elif not (change.was_sent and expected.get(change.name) == change.live_value):
                self.lose(change.owners)
        self.changes, self.awaited = kept, [each for each in self.awaited if each != place]
        return Delivery(due, f"{self.id}.{self.made}" if due else "")

    @property
    def _other_places(self) -> list[str]:
        return sorted({*self.awaited, *map(self._place, self.changes)} - {BASE})

    def _values(self, path: str) -> dict[tuple[str, str], str | None]:
        """A browser does not say which path a cookie has, so "" and "/" stand for the base's and the rest."""
        own = self.elsewhere.get(self._nearest(path) or "", {})
        values: dict[tuple[str, str], str | None] = {(name, "/"): value for name, value in own.items()}
        values |= {(name, ""): value for name, value in self.shown.items()}
        for change in (each for each in self.changes if each.is_sent_to(path)):
            if self._is_at_base(change):
                values[change.name, ""] = change.live_value
            else:
                if change.name in own:
                    values.pop((change.name, "/"), None)
                values[change.name, change.path] = change.live_value
        return values

    def _nearest(self, path: str) -> str | None:
        """Returns the newest of the places that share most of a path, if any shares its first part."""
        shared = {key: _shared_parts(key, place_under(path)) for key in reversed(self.elsewhere)}
        return max((key for key in shared if shared[key]), key=shared.__getitem__, default=None)

    def _is_at_base(self, cookie: Cookie) -> bool:
        return bool(self.shown_at) and cookie.is_sent_to(self.shown_at)

    def _is_set_unread(self, cookie: Cookie) -> bool:
        """Tells whether its view could not have read it in a browser either, and so means to replace it."""
        return not (self._is_at_base(cookie) or cookie.is_sent_to(cookie.set_at))

    def _place(self, cookie: Cookie) -> str:
        return BASE if self._is_at_base(cookie) or self._is_set_unread(cookie) else place_under(cookie.path)


@dataclass(slots=True)
class WorkingJar:
    """One call's copy of a jar, and its changes, which the engine stores with the call's result."""

    jar: Jar = field(default_factory=Jar)
    changes: list[Cookie] = field(default_factory=list)
    is_in_doubt: bool = False  # a view looked for a cookie whose value in the browser is not known
    is_signed_out: bool = False  # so there is no jar to store the changes in

    @classmethod
    def after_signing_out(cls) -> Self:
        """The browser may still have cookies, but it can be neither asked nor told."""
        return cls(Jar(shown_at="/", is_away=True), is_signed_out=True)

    def set(self, cookie: Cookie) -> None:
        cookie.replaces = self.jar.value_of(cookie)
        self.jar.add(cookie)
        self.changes.append(cookie)

    def note_reading(self, name: str, path: str, *, found: bool) -> None:
        jar = self.jar
        # Middleware and templates read these two on every page.
        if name not in (CookieStorage.cookie_name, settings.LANGUAGE_COOKIE_NAME) and jar.shown_at:
            is_unknown = jar.is_away or not (found or jar.has_looked_near(path))
            self.is_in_doubt |= is_unknown and is_shared_with_views(name)


def _shared_parts(one: str, other: str) -> int:
    pairs = zip(one.split("/")[1:], other.split("/")[1:], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _size(text: str) -> int:
    return len(text.encode(errors="replace")) + _OVERHEAD_BYTES


def _sizes(cookies: Mapping[str, str]) -> int:
    return sum(_size(name + value) for name, value in cookies.items())


def _within_bounds(cookies: Mapping[str, str]) -> dict[str, str]:
    """Leaves out the largest cookies, if they do not all fit."""
    room, kept = MOST_JAR_BYTES, {}
    for name, value in sorted(cookies.items(), key=lambda pair: len(pair[0]) + len(pair[1])):
        room -= _size(name + value)
        if room >= 0:
            kept[name] = value
    return kept
