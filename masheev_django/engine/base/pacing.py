"""Paces the work of whoever has lately used much of this process, which leaves room for everyone else.

Python runs one thread at a time, so any work of ours slows the site's pages, however many threads there
are. Every step of a turn begins with a database job. Those jobs are therefore what is measured and held back.
"""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from ...conf import limits

_REFILL_SECONDS = 10  # an allowance that is used up comes back in this time
_MOST_DEBT = 1.5  # in allowances, so that the pacing ends soon after the load does
_MOST_FOR_ONE_JOB = 0.25  # of a burst, since a job may meet a first import or the garbage collector
_CROWD = 3  # visitors at work in the same instant, for each allowance
_COMPANY_SECONDS = 30  # with nobody else here for this long, there is nobody to leave room for
_REST_PER_WORK = 9  # a job brings about twice as much work again on other threads
_LONGEST_REST_SECONDS = 0.25
_LONGEST_ROUND_SECONDS = 1  # rests shrink as the line grows, so that it runs down nobody's timeout
_SITE_FIRST_SECONDS = 0.025


class Account(NamedTuple):
    """A visitor, an address or a network, which may use `allowances` times `LIMITS["BURST_SECONDS"]`."""

    key: str
    allowances: float


class Ledger:
    """Remembers how much of its allowance each account has used, and who is at work."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._whole_at: dict[str, float] = {}  # when each allowance will be whole again
        self._forget_at = 0.0
        self._at_work = Counter[str]()  # visitors, by account
        self._latest_at = -math.inf  # when anyone last began work
        self._outsider_at: dict[str, float] = {}  # for that one's accounts, when anyone else last did
        self._lock = threading.Lock()

    def charge(self, accounts: tuple[Account, ...], seconds: float) -> None:
        if (burst := limits().burst_seconds) is None:
            return
        now, cost = self._clock(), min(seconds / burst, _MOST_FOR_ONE_JOB)
        with self._lock:
            if now >= self._forget_at:
                self._whole_at = {key: at for key, at in self._whole_at.items() if at > now}
                self._forget_at = now + _REFILL_SECONDS
            for key, allowances in accounts:
                owed = max(self._whole_at.get(key, now) - now, 0) / _REFILL_SECONDS
                owed = min(owed + cost / allowances, _MOST_DEBT)
                self._whole_at[key] = now + owed * _REFILL_SECONDS

    def note_presence(self, accounts: tuple[Account, ...]) -> None:
        """The site's own requests have no accounts."""
        with self._lock:
            self._outsider_at = {key: self._outsider_at.get(key, self._latest_at) for key, _ in accounts}
            self._latest_at = self._clock()

    def has_company(self, account: Account) -> bool:
        return self._clock() - self._outsider_at.get(account.key, self._latest_at) < _COMPANY_SECONDS

    def count_visitor(self, accounts: tuple[Account, ...], change: int) -> None:
        with self._lock:
            for key, _ in accounts:
                self._at_work[key] += change
                if not self._at_work[key]:
                    del self._at_work[key]

    def is_overdrawn(self, account: Account) -> bool:
        """A crowd counts at once, or it would stop the process while it used up its allowance."""
        if self._at_work[account.key] > _CROWD * account.allowances:
            return limits().burst_seconds is not None
        return self._whole_at.get(account.key, 0) > self._clock() + _REFILL_SECONDS


class Turns:
    """A line in which accounts take turns, and so do the visitors in each account."""

    def __init__(self) -> None:
        self._accounts: dict[str, dict[str, deque[Callable[[], None]]]] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __contains__(self, account: str) -> bool:
        return account in self._accounts

    def add(self, account: str, visitor: str, start: Callable[[], None]) -> None:
        self._accounts.setdefault(account, {}).setdefault(visitor, deque()).append(start)
        self._count += 1

    def take(self) -> Callable[[], None]:
        visitors = self._accounts.pop(account := next(iter(self._accounts)))
        jobs = visitors.pop(visitor := next(iter(visitors)))
        start = jobs.popleft()
        self._count -= 1
        if jobs:
            visitors[visitor] = jobs
        if visitors:
            self._accounts[account] = visitors
        return start


class SlowLane:
    """Starts one job at a time. After each it rests, and lets the site's requests in flight end."""

    def __init__(self) -> None:
        self._waiting = Turns()
        self._changed = threading.Condition()
        self._has_thread = False
        self._running: Callable[[], None] | None = None
        self._rested_at = 0.0
        self._site_requests: set[int] = set()  # by thread

    def add(self, account: str, visitor: str, start: Callable[[], None]) -> None:
        """Calls `start` in its turn, which must not block. At exit, may raise `RuntimeError`."""
        with self._changed:
            if not self._has_thread:
                threading.Thread(target=self._serve, name="masheev-slow-lane", daemon=True).start()
                self._has_thread = True
            self._waiting.add(account, visitor, start)
            if len(self._waiting) == 1:
                self._changed.notify()

    def holds(self, account: str) -> bool:
        return account in self._waiting

    def rest_after(self, seconds: float, start: Callable[[], None] | None) -> None:
        """Takes how long an overdrawn account's job took, with its `start` if it came through the lane."""
        now = time.monotonic()
        with self._changed:
            rested_at = max(self._rested_at, now) + min(seconds * _REST_PER_WORK, _LONGEST_REST_SECONDS)
            self._rested_at = min(rested_at, now + _LONGEST_ROUND_SECONDS)
            if start and start is self._running:
                self._running = None
                self._changed.notify()

    def site_request_started(self) -> None:
        self._site_requests.add(threading.get_ident())

    def is_in_site_request(self) -> bool:
        return threading.get_ident() in self._site_requests

    def site_request_ended(self) -> None:
        self._site_requests.discard(threading.get_ident())
        if self._waiting:
            with self._changed:
                self._changed.notify()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                self._wait_for_room()
                start = self._running = self._waiting.take()
            start()

    def _wait_for_room(self) -> None:
        began = time.monotonic()

        def at_most(seconds: float) -> float:
            longest = min(_LONGEST_REST_SECONDS, _LONGEST_ROUND_SECONDS / len(self._waiting))
            return min(seconds, began + longest - time.monotonic())

        self._changed.wait_for(lambda: not self._running, at_most(_LONGEST_REST_SECONDS))
        while (rest := at_most(self._rested_at - time.monotonic())) > 0:
            self._changed.wait(rest)
        ahead, patience = self._site_requests.copy(), at_most(_SITE_FIRST_SECONDS)
        if not self._changed.wait_for(lambda: ahead.isdisjoint(self._site_requests), patience):
            self._site_requests -= ahead  # each is waited for once, since it may be a long download
