"""Whoever has lately used much of the process waits behind whoever has not, and is never refused for it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection

from masheev_django import Chat, tool
from masheev_django.engine import on_behalf_of, payer_of
from masheev_django.engine.base import db_queue, pacing
from masheev_django.engine.base.db_pool import DatabasePool
from masheev_django.engine.base.pacing import Ledger, SlowLane, Turns
from masheev_django.engine.limits.payers import payer_for
from masheev_django.models import Session, ToolCall
from masheev_django.tools import registry
from tests.api.client import Caller, ok
from tests.support import Gate, call, say, wait_until
from tests.support.waiting import PATIENCE

BURST = 100  # so that only what a test charges counts


class Process:
    """A process's pacing, with a clock that stands still and a slow lane that can be blocked."""

    def __init__(self):
        self.now, self.ran = 0, []
        self.pool = DatabasePool(4, spares=0)
        self.ledger, self.lane = Ledger(lambda: self.now), SlowLane()
        self.ledger.note_presence(())

    def block_lane(self):
        entered, release = threading.Event(), threading.Event()

        def start():
            entered.set()
            release.wait(PATIENCE)
            self.lane.rest_after(0, start)

        self.lane.add("blocker", "blocker", start)
        assert entered.wait(PATIENCE)
        return release.set

    def overdraw(self, payer, allowances=1.1):
        for _ in range(round(allowances * 10)):
            self.ledger.charge(payer.accounts, BURST / 10)

    def submit(self, payer, work=None):
        with on_behalf_of(payer):
            return db_queue.submit(self.pool, work or (lambda: self.ran.append(payer.visitor)))

    def is_paced(self, payer):
        return any(map(self.ledger.is_overdrawn, payer.accounts))


@pytest.fixture
def process(monkeypatch, configure):
    configure(LIMITS={"BURST_SECONDS": BURST})
    made = Process()
    monkeypatch.setattr(db_queue, "ledger", made.ledger)
    monkeypatch.setattr(db_queue, "slow_lane", made.lane)
    for name in ("_LONGEST_REST_SECONDS", "_LONGEST_ROUND_SECONDS", "_SITE_FIRST_SECONDS"):
        monkeypatch.setattr(pacing, name, PATIENCE * 100)
    with registry.isolated():
        yield made


def guest(name, address):
    return payer_for(name, {"address": address}, is_guest=True)


def user(name, **visit):
    return payer_for(name, {"address": "192.0.2.1", **visit}, is_guest=False)


def test_a_stranger_goes_first_and_the_greedy_visitors_work_is_all_done_later(process):
    process.overdraw(user("greedy"))
    unblock = process.block_lane()

    waiting = [process.submit(user("greedy")) for _ in range(4)]
    process.submit(user("stranger")).result(PATIENCE)
    assert waiting.pop(1).cancel()
    unblock()

    assert [each.result(PATIENCE) for each in waiting] == [None] * 3
    assert process.ran == ["stranger", "greedy", "greedy", "greedy"]


def test_a_job_is_charged_its_cpu_and_a_queued_burst_is_paced_from_then_on(process, configure, monkeypatch):
    configure(LIMITS={"BURST_SECONDS": 1e-9})
    unblock, release = process.block_lane(), threading.Event()
    process.overdraw(user("greedy"), 0.4)  # four jobs' worth, which leaves nothing over

    def work():
        release.wait(PATIENCE)
        return sum(range(10**5))

    burst = [process.submit(user("greedy"), work) for _ in range(2)]
    wait_until(lambda: all(each.running() for each in burst))
    burst += [process.submit(user("greedy"), work) for _ in range(3)]
    release.set()
    wait_until(lambda: len(process.lane._waiting) == 3)

    assert sum(each.done() for each in burst) <= 2
    monkeypatch.setattr(pacing, "_REST_PER_WORK", 0)
    unblock()
    assert len({each.result(PATIENCE) for each in burst}) == 1


@pytest.mark.parametrize(
    ("addresses", "also_paced", "not_paced"),
    [
        (["192.0.2.1"] * 2, "192.0.2.1", "192.0.2.2"),
        (["192.0.2.1:50001", "192.0.2.1:50002"], "192.0.2.1", "192.0.2.2:50001"),
        (["2001:db8:0:1::1", "[2001:db8:0:2::1]:443"], "2001:db8:0:ff::1", "2001:db8:0:100::1"),
        ([f"192.0.2.{number}" for number in range(12)], "192.0.2.200", "198.51.100.1"),
    ],
)
def test_new_guests_answer_for_their_address_and_network(process, addresses, also_paced, not_paced):
    for number, address in enumerate(addresses):
        process.overdraw(guest(f"guest {number}", address), 0.9)

    assert process.is_paced(guest("new", also_paced))
    assert not process.is_paced(guest("new", not_paced))
    assert not process.is_paced(user("signed in", address=also_paced))


def test_nobody_is_paced_while_they_have_the_process_to_themselves(process, client, db):
    process.now = 31
    first, second = guest("first", "192.0.2.1"), guest("second", "192.0.2.1")
    for payer in (first, second):
        process.overdraw(payer, 0.9)
    unblock = process.block_lane()
    client.get("/masheev/api/csrf/")
    for payer in (first, second, first):
        process.submit(payer).result(PATIENCE)

    client.get("/no-such-page/")
    paced = process.submit(first)
    assert process.lane.holds("192.0.2.1")
    unblock()
    paced.result(PATIENCE)


def test_one_costly_job_is_not_enough_to_be_paced(process):
    process.ledger.charge(user("first").accounts, BURST * 10)
    assert not process.is_paced(user("first"))


def test_however_much_was_used_it_is_forgiven_in_five_seconds(process):
    process.overdraw(user("greedy"), 1000)
    process.now = 4.9
    assert process.is_paced(user("greedy"))
    process.now = 5.1
    assert not process.is_paced(user("greedy"))


@pytest.mark.parametrize(("burst", "is_paced"), [(BURST, True), (None, False)])
def test_a_crowd_at_one_address_is_paced_before_it_has_used_anything(process, configure, burst, is_paced):
    configure(LIMITS={"BURST_SECONDS": burst})
    release = threading.Event()
    crowd = [
        process.submit(guest(f"guest {n}", "192.0.2.1"), lambda: release.wait(PATIENCE)) for n in range(5)
    ]
    assert process.is_paced(guest("sixth", "192.0.2.1")) is is_paced

    release.set()
    assert all(each.result(PATIENCE) for each in crowd)
    wait_until(lambda: not process.is_paced(guest("sixth", "192.0.2.1")))


def test_accounts_take_turns_and_so_do_their_visitors():
    line = Turns()
    for job in ("a1", "a1", "a1", "a2", "b1", "b1"):
        line.add(job[0], job, job)

    assert [line.take() for _ in range(len(line))] == ["a1", "b1", "a2", "b1", "a1", "a1"]


def test_paced_jobs_run_one_at_a_time(process):
    release = threading.Event()
    for name in ("first", "second"):
        process.overdraw(user(name))
    first = process.submit(user("first"), lambda: release.wait(PATIENCE))
    second = process.submit(user("second"))
    wait_until(first.running)
    process.submit(user("stranger")).result(PATIENCE)

    assert process.ran == ["stranger"]
    release.set()
    second.result(PATIENCE)


def test_a_paced_job_that_waits_for_a_lock_does_not_stop_the_lane(process, monkeypatch):
    monkeypatch.setattr(pacing, "_LONGEST_REST_SECONDS", 0.01)
    release = threading.Event()
    for name in ("locked", "other"):
        process.overdraw(user(name))
    locked = process.submit(user("locked"), lambda: release.wait(PATIENCE))

    assert not process.submit(user("other"), locked.done).result(PATIENCE)
    release.set()


def test_a_request_of_the_sites_ends_before_a_paced_job_starts(process, client, db, monkeypatch):
    process.overdraw(user("greedy"))
    waiting = []

    def resolve_slowly(handler, request):
        waiting.append(process.submit(user("greedy")))
        process.submit(user("stranger")).result(PATIENCE)
        process.ran.append("page")
        return resolve(handler, request)

    resolve = type(client.handler).resolve_request
    monkeypatch.setattr(type(client.handler), "resolve_request", resolve_slowly)
    client.get("/no-such-page/")

    waiting[0].result(PATIENCE)
    assert process.ran == ["stranger", "page", "greedy"]


def test_under_wsgi_a_request_is_counted_but_keeps_no_thread_waiting(process, transactional_db, configure):
    configure(LIMITS={"BURST_SECONDS": 1e-9})
    unblock = process.block_lane()

    visitor = Caller().open()
    assert {visitor.request("post", "conversations/").status_code for _ in range(8)} == {201}

    assert process.is_paced(payer_of(Session.objects.get()))
    assert not len(process.lane._waiting)
    unblock()


def test_a_turns_steps_are_paced_but_not_the_storing_of_a_tools_result(
    process, transactional_db, model, monkeypatch
):
    @tool(public=True)
    def overdo() -> str:
        """Use up the visitor's allowance."""
        process.overdraw(payer_of(Session.objects.get()))
        return "Done."

    def note_state(account, visitor, start):
        def read_and_start():
            with closing(connection):
                states.append(ToolCall.objects.get().state)
            start()

        add(account, visitor, read_and_start)

    states, add = [], process.lane.add
    monkeypatch.setattr(process.lane, "add", note_state)
    monkeypatch.setattr(pacing, "_LONGEST_REST_SECONDS", 0.01)
    model.script(call("overdo"), "Finished.")
    visitor = Caller().open()
    visitor.say("Hello.")

    assert ok(visitor.get("turn/"))["content"] == "Finished."
    assert set(states) == {"succeeded"}


def test_the_sites_own_programs_are_never_paced(process, transactional_db, model, configure):
    configure(LIMITS={"BURST_SECONDS": 1e-9})
    Chat().send("Hello.")

    assert payer_of(Session.objects.get()).accounts == ()


def test_a_paced_visitor_is_answered_over_http_and_the_socket(serve, model):
    server = serve(MASHEEV={"LIMITS": {"BURST_SECONDS": 1e-9}})
    model.script(call("echo", text="one"), "First.", call("echo", text="two"), "Second.")
    visitor = server.visitor()
    visitor.http.get(f"{server.url}/no-such-page/", timeout=PATIENCE)

    assert visitor.say("Hello.")["content"] == "First."
    with visitor.socket() as page:
        page.send("message", content="Again.")
        turn = page.until("turn", content="Second.")
    assert [each["state"] for each in turn["tools"]] == ["succeeded"]


def test_under_wsgi_a_paced_visitor_leaves_the_waiting_places_to_others(serve, model):
    server = serve(wsgi=True, MASHEEV={"LIMITS": {"BURST_SECONDS": 1e-9}})
    model.script(say("Hello.", gate=(gate := Gate())))
    visitor = server.visitor()
    visitor.http.get(f"{server.url}/no-such-page/", timeout=PATIENCE)
    for _ in range(8):
        visitor.get("conversations/")

    with ThreadPoolExecutor(1) as thread:
        asking = thread.submit(visitor.say, "Hello.", wait=60)
        try:
            assert asking.result(PATIENCE)["status"] == "running"
        finally:
            gate.release()
    wait_until(lambda: visitor.transcript()["turn"]["status"] == "done")
