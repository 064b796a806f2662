"""The neighbours. Each runs in its own process until it is killed, and prints a line for each outcome."""

import itertools
import json
import os
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from uuid import uuid4

import requests
from websockets.exceptions import ConnectionClosed

from tests.support.visitor import Socket

from .visitors import Planner, Refused, checked

ADDRESS = "192.0.2.1"  # only ever sent as X-Forwarded-For, like the other addresses here
SHOW = {"name": "show", "description": "Show a card.", "parameters": {"type": "object", "properties": {}}}
HOST_FAILED = "the site's own request failed"
NEIGHBOURS = {}


def neighbour(*, only_on=None, baseline=None):
    """`baseline` names the load to compare with, if the site has one of its own beside the chats."""

    def register(function):
        function.only_on, function.baseline = only_on, baseline
        NEIGHBOURS[function.__name__.replace("_", "-")] = function
        return function

    return register


def note(outcome):
    os.write(sys.stdout.fileno(), f"{outcome}\n".encode())


def repeat(work, threads=1):
    """Keeps doing `work` in each of several threads. A refusal holds one up only for a moment."""

    def loop():
        while True:
            try:
                work()
            except Refused as refusal:
                note(refusal)
                time.sleep(0.2)

    for _ in range(threads):
        threading.Thread(target=loop).start()


def ask(visitor, **plan):
    note("asked")
    turn = visitor.ask(**plan)
    note(turn.get("error", {}).get("code", turn["status"]))


def ask_in_tabs(url, username, tabs, **plan):
    """One user has this many conversations at once."""
    for visitor in [Planner(url, ADDRESS, username) for _ in range(tabs)]:
        repeat(lambda visitor=visitor: ask(visitor, **plan))


@neighbour()
def long_chat(url):
    """A guest chats on and on, with 20 KB results."""
    visitor = Planner(url, ADDRESS)
    repeat(lambda: ask(visitor, tool="catalogue"))


@neighbour()
def slow_model(url):
    """Fifty guests at one address wait for a model that takes 12 s."""
    repeat(lambda: ask(Planner(url, ADDRESS), seconds=12), threads=50)


@neighbour()
def many_addresses(url):
    """A script draws long answers from twelve /64s of one /56."""
    for network in range(12):
        repeat(lambda network=network: ask(Planner(url, f"2001:db8:0:{network:x}::1"), tokens=16_000))


@neighbour()
def cards(url):
    """A page returns ten 250 KB cards a turn. Where there are sockets, it opens 20 that read nothing."""
    visitor, turns, stalled = Planner(url, ADDRESS, tools=[SHOW]), itertools.count(1), []
    result = {"success": True, "data": "Shown.", "components": {"card": {"title": "x" * 250_000}}}

    def return_cards():
        turn = visitor.ask(tool="show", calls=10)
        while "pendingAction" in turn:
            turn = visitor.settled(visitor.answer(turn, result))
            note("card")
        if next(turns) == 1 and "gunicorn" not in visitor.get("csrf/").headers.get("Server", ""):
            stalled.extend(_stalled_socket(visitor) for _ in range(20))

    repeat(return_cards)


def _stalled_socket(visitor):
    raw = socket.socket()
    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
    raw.connect(("127.0.0.1", int(visitor.origin.rpartition(":")[2])))
    stalled = Socket(f"ws{visitor.url.removeprefix('http')}socket/", sock=raw, max_queue=1, compression=None)
    stalled.send("hello", token=visitor.token, conversationId=visitor.conversation_id)
    note("stalled socket")
    return stalled


@neighbour()
def bulk_messages(url):
    """A guest starts conversations with a hundred messages of 10 KB."""
    visitor = Planner(url, ADDRESS)
    messages = [{"role": "user", "content": "x" * 10_000 + " Plan:{}"}] * 100
    repeat(lambda: note(visitor.post("conversations/", {"messages": messages}).json()["status"]))


@neighbour(only_on="daphne")  # SQLite has no row locks
def locked_user(url):
    """A tool locks its user's row for 12 s, and that user starts eight chats."""
    payer, *tabs = (Planner(url, ADDRESS, "locked-user") for _ in range(9))
    repeat(lambda: ask(payer, tool="pay"))
    time.sleep(0.5)
    for tab in tabs:
        repeat(lambda tab=tab: note(tab.post("conversations/").status_code))


@neighbour()
def slow_permission(url):
    """A tool's `permission` takes 1 s, in eight chats."""
    ask_in_tabs(url, "slow-permission", 8, tool="guarded")


@neighbour()
def slow_instructions(url):
    """The `INSTRUCTIONS` hook takes 1 s, in eight chats."""
    ask_in_tabs(url, "slow-instructions", 8)


@neighbour()
def slow_tools(url):
    """One user starts 200 calls of 10 s."""
    ask_in_tabs(url, "slow-tools", 20, tool="dawdle", calls=10)


@neighbour()
def async_timeouts(url):
    """One user's 64 async calls time out."""
    ask_in_tabs(url, "async-timeouts", 16, tool="hang", calls=4)


@neighbour()
def approval_rule(url):
    """A reply has 100 calls with an approval rule."""
    ask_in_tabs(url, "approval-rule", 1, tool="ruled", calls=100)


@neighbour(baseline="sign-ups-alone")
def sign_ups_alone(url):
    """People sign up, four at a time. A sign-up that fails counts as a failure."""

    def sign_up():
        with requests.Session() as http:
            http.trust_env = False
            try:
                checked(http.get(f"{url}/sign-up/{uuid4().hex}/", timeout=90))
                note("signed up")
            except Refused:
                note(HOST_FAILED)
        time.sleep(0.1)

    repeat(sign_up, threads=4)


@neighbour(baseline="sign-ups-alone")
def sign_ups(url):
    """Five guests chat beside those sign-ups."""
    sign_ups_alone(url)
    for number in range(5):
        repeat(lambda number=number: ask(Planner(url, f"192.0.2.{number + 1}"), tool="look", seconds=0.3))


@neighbour()
def hung_mail(url):
    """A user's requests wait for staff, and the mail about them hangs."""
    ask_in_tabs(url, "hung-mail", 1, tool="ask_staff")


@neighbour(only_on="daphne")
def oversize_frame(url):
    """A page answers its calls with frames of over 1 MiB."""
    visitor = Planner(url, ADDRESS, tools=[SHOW])

    def answer():
        visitor.ask()
        with visitor.socket() as page, suppress(ConnectionClosed, TimeoutError):
            page.send("message", content=f"Plan:{json.dumps({'tool': 'show'})}")
            call_id = page.until("action:invoke", timeout=1)["invocationId"]
            note("oversize frame")
            page.send("action:result", invocationId=call_id, result="x" * 2**20)
            page.until("action:done", invocationId=call_id, timeout=1)

    repeat(answer)


def _give_up(failure):
    """A neighbour that has broken presses on nobody, so the run must not count."""
    traceback.print_exception(failure.exc_value)
    os._exit(1)


if __name__ == "__main__":
    threading.excepthook = _give_up
    os.nice(10)  # its own work, unlike the server's for it, should not slow the stranger
    NEIGHBOURS[sys.argv[1]](sys.argv[2])
    threading.Event().wait()
