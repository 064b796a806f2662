import signal

import psutil
import pytest
from django.db import transaction

from masheev_django.models import Conversation, ToolCall
from tests.site.models import Entry, Release
from tests.support import call, calls, wait_until

from .scenes import (
    ANSWER,
    let_leases_lapse,
    mid_answer,
    mid_tool,
    outcome,
    prepare,
    runs,
    states,
    stored,
    texts,
    through,
)


def test_another_process_finishes_every_turn_of_one_that_is_killed(serve_two, model):
    doomed, survivor = serve_two()
    answering = through(survivor, mid_answer(doomed, model))
    charging = through(survivor, mid_tool(doomed, model, "charge"))
    reading = through(survivor, mid_tool(doomed, model, "read", "repeatable"))
    model.script(calls(call("echo", text="paid"), call("send_note", to="staff")))
    asked = (asking := doomed.visitor()).say("Pay, and tell staff.")
    model.script(calls(call("slow", key="first"), call("slow", key="second")))
    Release.objects.create(key="second")
    (queueing := doomed.visitor()).say("One, then the other.", wait=0)
    wait_until(lambda: runs("first"))

    with answering.socket() as socket:
        abandoned = socket.until("delta")["messageId"]
        doomed.kill()
        Release.objects.create(key="read")
        done = socket.until("turn", status="done", timeout=30)

    assert [frame["messageId"] for frame in socket.seen("message:discard")] == [abandoned]
    assert "".join(d["text"] for d in socket.seen("delta") if d["messageId"] == done["messageId"]) == ANSWER
    assert texts(answering) == ["Count.", ANSWER]

    assert (states(outcome(charging)), runs("charge")) == (["unknown"], 1)
    assert stored(charging).has_unknown
    assert any("outcome is unknown" in request["messages"][-1]["content"] for request in model.requests)
    assert (states(outcome(reading)), runs("read")) == (["succeeded"], 2)
    assert states(outcome(through(survivor, queueing))) == ["unknown", "succeeded"]

    assert states(through(survivor, asking).decide(asked)) == ["succeeded", "succeeded"]
    assert Entry.objects.filter(tool="echo").count() == 1
    assert charging.say("Hello.")["status"] == "done"


@pytest.mark.parametrize("kind", ["daphne", "uvicorn", "gunicorn --preload"])
def test_a_restarted_server_finishes_its_turns_with_no_request_coming_in(start, make_server, model, kind):
    [server] = start(prepare(make_server, kind))
    visitors = mid_answer(server, model), mid_tool(server, model, "charge")

    server.kill()
    let_leases_lapse()
    server.start()

    wait_until(lambda: all(stored(visitor).status == "done" for visitor in visitors))
    assert texts(visitors[0]) == ["Count.", ANSWER]
    assert (states(outcome(visitors[1])), runs("charge")) == (["unknown"], 1)


def test_a_paused_process_that_wakes_up_changes_nothing(serve_two, model):
    sleeper, other = serve_two()
    answering, charging = mid_answer(sleeper, model), mid_tool(sleeper, model, "charge")

    pause_between_transactions(sleeper)
    let_leases_lapse()
    with through(other, answering).socket():  # with no client, it might not look for a minute
        wait_until(lambda: stored(answering).status == stored(charging).status == "done")
    before = through(other, answering).transcript(), texts(through(other, charging)), len(model.requests)
    answering.gate.release()
    Release.objects.create(key="charge")
    sleeper.send_signal(signal.SIGCONT)

    assert wait_until(lambda: ToolCall.objects.get().late_result)["data"] == "released"
    sleeper.stop()  # whatever it meant to write, it has tried by now
    after = through(other, answering).transcript(), texts(through(other, charging)), len(model.requests)
    assert after == before
    assert states(through(other, charging).transcript()) == [
        "succeeded"
    ]  # its late result is all that counts
    assert runs("charge") == 1


def pause_between_transactions(server):
    """SQLite's one lock would stop this test's own queries, so we hold it while the signal is sent."""
    with transaction.atomic():
        Conversation.objects.update(title="")
        server.send_signal(signal.SIGSTOP)
        wait_until(lambda: psutil.Process(server.process.pid).status() == psutil.STATUS_STOPPED)


def test_management_commands_and_shells_take_up_no_turns(start, make_server, model):
    [server] = start(make_server())
    visitor = mid_answer(server, model)
    server.kill()
    let_leases_lapse()
    version = stored(visitor).version

    server.manage("migrate")
    script = "import daphne.server, tests.site.asgi, tests.site.wsgi, threading, time; time.sleep(1.5)"
    threads = server.manage("shell", "-v", "0", "-c", f"{script}; print(threading.active_count())")

    assert (stored(visitor).version, threads.strip()) == (version, "1")
