"""The visitor whom no neighbour should affect."""

import itertools
import math
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import requests

from tests.support.waiting import wait_until

from .visitors import ANSWER, Planner, Refused, checked

TURNS_PER_VISIT = 5
PAUSE_SECONDS = 0.05
WARM_UP_TURNS = 2
_visits = itertools.count()


@dataclass
class Timings:
    seconds: list[float] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def p95_ms(self):
        return sorted(self.seconds)[math.ceil(len(self.seconds) * 0.95) - 1] * 1000


class Chat:
    """Takes turns with one tool call. Every fifth starts a new visit, from a new address."""

    def __init__(self, url):
        self.url, self.turns = url, itertools.count()
        self.visitor = None

    def __call__(self):
        if next(self.turns) % TURNS_PER_VISIT == 0 or self.visitor is None:
            self.visitor = Planner(self.url, f"198.51.100.{next(_visits) % 250 + 1}")
        turn = self.visitor.ask(tool="look")
        if (turn["content"], [tool["state"] for tool in turn["tools"]]) != (ANSWER, ["succeeded"]):
            raise Refused(turn.get("error", {}).get("code", "a wrong answer"))


def warm_up(url, processes):
    """Chats until every process has, since its first turn imports for a second."""
    warm = Counter()

    def chat_once(_):
        (chat := Chat(url))()
        return chat.visitor.http.get(url, timeout=90).headers["X-Process"]  # on the same connection

    def chat_together():
        # One at a time, the same idle gunicorn worker can win every connection.
        warm.update(pool.map(chat_once, range(2 * processes)))
        return len(warm) == processes and min(warm.values()) >= WARM_UP_TURNS

    with ThreadPoolExecutor(2 * processes) as pool:
        wait_until(chat_together, timeout=60)


def _time(act, seconds):
    timings, end = Timings(), time.monotonic() + seconds
    while (started := time.monotonic()) < end:
        try:
            act()
        except (Refused, requests.RequestException) as error:
            timings.failures.append(str(error)[:80])
        timings.seconds.append(time.monotonic() - started)
        time.sleep(PAUSE_SECONDS)
    return timings


def visit(url, seconds):
    """Chats and loads the home page side by side, and returns the timings of each."""
    with requests.Session() as http, ThreadPoolExecutor(2) as pool:
        http.trust_env = False
        acts = (Chat(url), lambda: checked(http.get(url, timeout=90)))
        return list(pool.map(_time, acts, [seconds] * 2))
