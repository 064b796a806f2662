"""Servers on a PostgreSQL of their own, which the tests restart and watch."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from select import select

import psutil
import psycopg
import pytest

from tests.support import Gate, call, say, wait_until
from tests.support.services import PostgreSQL

from .scenes import ANSWER, MORE_TOOLS, at_once, outcome, states, texts, use_a_tool

# The engine's four, and the test's own.
BASELINE = 5


@pytest.fixture(scope="module")
def postgresql(make_server):
    with PostgreSQL() as postgresql:
        make_server(DATABASES={"default": postgresql.database}).manage("migrate")
        yield postgresql


@pytest.fixture
def serve(start, make_server, postgresql):
    def serve(**database):
        query(postgresql, "TRUNCATE masheev_conversation, site_entry CASCADE")
        return start(make_server(DATABASES={"default": postgresql.database | database}, **MORE_TOOLS))[0]

    return serve


def query(postgresql, sql):
    with psycopg.connect(host="127.0.0.1", port=postgresql.port, user="postgres") as connection:
        cursor = connection.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None


def connections(postgresql):
    return query(postgresql, "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'")


@pytest.mark.parametrize("database", [{}, {"OPTIONS": {"pool": True}}], ids=["plain", "pooled"])
def test_turns_and_sockets_survive_a_restart_of_the_database(serve, postgresql, model, tmp_path, database):
    server = serve(**database)
    answering, acting = server.visitor(), server.visitor()
    model.default = ANSWER
    model.script(say(ANSWER, gate=(gate := Gate(after=2))), call("linger", path=str(tmp_path / "go")))
    answering.say("Count.", wait=0)
    gate.wait()
    acting.say("Do it.", wait=0)
    wait_until((tmp_path / "go.runs").exists)

    with answering.socket() as socket:
        postgresql.kill()
        (tmp_path / "go").touch()
        if not database:  # a pool waits for the database instead
            refused = acting.post("conversations/")
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        postgresql.start()
        gate.release()

        assert socket.until("turn", status="done")["content"] == ANSWER
    wait_until(lambda: outcome(acting).get("status") == "done")
    assert (states(outcome(acting)), (tmp_path / "go.runs").read_text()) == (["succeeded"], "x")
    assert texts(answering) == ["Count.", ANSWER]


def test_a_small_connection_pool_and_atomic_requests_serve_many_turns_at_once(serve, postgresql, model):
    server = serve(ATOMIC_REQUESTS=True, OPTIONS={"pool": {"min_size": 2, "max_size": 2}})
    model.default = use_a_tool("echo", text="x")

    turns = at_once(lambda _: server.visitor().say("Hello."), range(20))

    assert {(turn["content"], *states(turn)) for turn in turns} == {(ANSWER, "succeeded")}
    assert query(postgresql, "SELECT count(*) FROM site_entry") == 20
    assert "Traceback" not in server.log


def test_idle_sockets_pauses_and_waiting_requests_hold_no_connection_or_thread(serve, postgresql, model):
    server = serve()
    model.default = use_a_tool("send_note", to="staff")
    process = psutil.Process(server.process.pid)
    with ExitStack() as stack:

        def open_tabs(_):
            visitor = server.visitor()
            for _ in range(20):
                socket = stack.enter_context(visitor.socket())
                socket.send("message", content="Tell staff.")
                paused = socket.until("turn", status="approval_required")
            return visitor, paused

        visitor, paused = at_once(open_tabs, range(10))[0]
        wait_until(lambda: connections(postgresql) <= BASELINE)
        threads = process.num_threads()
        assert threads < 50

        path = f"/masheev/api/conversations/{paused['conversationId']}/events/?after={paused['seq']}&wait=60"
        polls = [stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port))) for _ in range(100)]
        for poll in polls:
            poll.request("GET", path, headers={"Authorization": f"Bearer {visitor.token}"})
        visitor.conversation_id = paused["conversationId"]
        visitor.transcript()  # behind them in the queue
        wait_until(lambda: process.num_threads() <= threads + 2 and connections(postgresql) <= BASELINE)
        assert not select([poll.sock for poll in polls], [], [], 0)[0]

        visitor.decide(paused)
        assert {json.load(poll.getresponse())["events"][0]["type"] for poll in polls} == {"approval:decided"}


def test_a_process_that_freezes_inside_a_transaction_loses_its_lock(serve, model):
    server = serve()
    (visitor := server.visitor()).say("Hello.")
    script = f"""
import os, signal, uuid
from masheev_django.engine.state.transition import transition
with transition(uuid.UUID({visitor.conversation_id!r})):
    os.kill(os.getpid(), signal.SIGSTOP)
"""
    with subprocess.Popen(
        [sys.executable, "-m", "django", "shell", "-c", script], **server.options
    ) as frozen:
        try:
            wait_until(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)
            # Each try waits five seconds for the lock, and the frozen process keeps it for ten.
            path = f"conversations/{visitor.conversation_id}/messages/"
            answers = (visitor.post(path, {"content": "Are you there?"}) for _ in range(4))
            assert next(answer for answer in answers if answer.status_code != 503).json()["status"] == "done"
        finally:
            frozen.kill()


def test_a_sites_live_server_tests_leave_nothing_connected_to_their_database(make_server, postgresql):
    """PostgreSQL refuses to drop a database that is in use, and the test run would then fail."""
    site = make_server(DATABASES={"default": postgresql.database | {"TEST": {"NAME": "test_site"}}})
    site.manage("test", "--noinput", "tests.resilience.app.live_case")
    assert query(postgresql, "SELECT count(*) FROM pg_database WHERE datname LIKE 'test%'") == 0
