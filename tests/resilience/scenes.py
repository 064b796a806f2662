"""Puts conversations in the states in which a failure hurts most."""

import sys
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from datetime import timedelta

from django.utils import timezone

from masheev_django.models import Conversation
from tests import settings
from tests.site.models import Entry
from tests.support import Gate, call, say, wait_until

MORE_TOOLS = {"INSTALLED_APPS": [*settings.INSTALLED_APPS, "tests.resilience.app"]}
ANSWER = "One two three four."
_GUNICORN_HOOK = """
def post_worker_init(worker):
    from masheev_django.wsgi import start_serving

    start_serving()
"""


def prepare(make_server, kind):
    """A server of this kind, not yet started."""
    server = make_server(wsgi=kind.startswith("gunicorn"), **MORE_TOOLS)
    if kind == "uvicorn":
        server.command = [sys.executable, "-m", "uvicorn", "--port", str(server.port), server.command[-1]]
    elif kind == "gunicorn --preload":
        server.command += ["--preload"]
        (server.directory / "gunicorn.conf.py").write_text(_GUNICORN_HOOK)
    return server


def mid_answer(server, model):
    """A visitor whose answer has stalled after two words. A second request for it succeeds."""
    visitor, gate = server.visitor(), Gate(after=2)
    model.default = ANSWER
    model.script(say(ANSWER, gate=gate))
    visitor.say("Count.", wait=0)
    gate.wait()
    wait_until(lambda: stored(visitor).draft == "One two")
    visitor.gate = gate
    return visitor


def mid_tool(server, model, key, name="slow"):
    visitor = server.visitor()
    model.script(call(name, key=key))
    visitor.say("Do it.", wait=0)
    wait_until(lambda: runs(key))
    return visitor


def runs(key):
    return Entry.objects.filter(data__key=key).count()


def stored(visitor):
    return Conversation.objects.get(pk=visitor.conversation_id)


def through(server, visitor):
    """The same session, on another process."""
    moved = copy(visitor)
    moved.origin, moved.url = server.url, f"{server.url}/masheev/"
    return moved


def outcome(visitor):
    """The latest turn, once it has ended or paused."""
    return visitor.get(f"conversations/{visitor.conversation_id}/turn/?wait=30").json()


def states(turn):
    return [tool["state"] for tool in turn["tools"]]


def texts(visitor):
    return [message["content"] for message in visitor.transcript()["messages"]]


def let_leases_lapse():
    """Spares a test the 15 seconds."""
    past = timezone.now() - timedelta(seconds=1)
    Conversation.objects.exclude(lease_owner=None).update(lease_until=past, due_at=past)


def at_once(work, items):
    with ThreadPoolExecutor(len(items := list(items))) as pool:
        return list(pool.map(work, items))


def use_a_tool(name, **arguments):
    """A model that calls this tool in every turn, and then answers."""
    return lambda request: ANSWER if request["messages"][-1]["role"] == "tool" else call(name, **arguments)


def stop_from_elsewhere(runner, other, model):
    here = mid_answer(runner, model)
    with here.socket() as tab_here, through(other, here).socket() as tab_there:
        assert tab_there.until("delta")["text"] == "One two"
        tab_there.send("stop")
        for tab in (tab_here, tab_there):
            assert tab.until("turn", status="stopped")["content"] == "One two"
        wait_until(lambda: here.gate.abandoned)
        turn = here.say("Go on.")
        assert tab_there.until("turn", turnId=turn["turnId"])["content"] == ANSWER
