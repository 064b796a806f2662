"""What a slow or greedy neighbour does to the threads that run the site's code."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connections

from masheev_django import Chat, ToolContext, tool
from masheev_django.engine.base.site_code import fair_pool, pools
from masheev_django.engine.base.site_code.fair_pool import FairPool, Share
from masheev_django.engine.limits.thread_shares import thread_share
from masheev_django.engine.steps import tool_call
from masheev_django.models import Conversation, ToolCall
from masheev_django.testing import call, scripted_model
from masheev_django.tools import API_KEY, registry
from tests.site.models import Entry
from tests.support import wait_until
from tests.tools.conftest import context


@pytest.fixture
def unstuck(transactional_db):
    """Lets go of whatever hangs, at the latest when the test ends."""
    with registry.isolated():
        yield (event := Event())
    event.set()


@pytest.fixture
def in_background(unstuck):
    def send(chat, text):
        try:
            return chat.send(text)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(1) as thread:
        yield lambda chat, text: thread.submit(send, chat, text)
        unstuck.set()


def share(visitor, user=None, **visit):
    ctx = context(user, **visit)
    ctx.conversation.visitor = visitor
    return thread_share(ctx)


def held(pool, unstuck, shares):
    """Submits a job that hangs for each share, and returns how many got a thread."""
    for each in shares:
        pool.submit(each, unstuck.wait)
    return pool._size - pool._free


def test_visitors_get_ever_smaller_shares_and_a_stranger_still_gets_a_thread(unstuck, user):
    pool = FairPool("test", 64, "")
    assert held(pool, unstuck, [share("first", user)] * 200) == 13
    assert held(pool, unstuck, [share("second", user)] * 200) == 13 + 11
    assert held(pool, unstuck, [share("program", user, authenticator=API_KEY)] * 200) == 13 + 11 + 20
    assert pool.submit(share("stranger"), lambda: "ran").result(30) == "ran"


@pytest.mark.parametrize("address", ["192.0.2.1", "2001:db8:0:{:x}::1"])
def test_guests_at_one_address_get_half_together(unstuck, address):
    pool = FairPool("test", 16, "")
    assert held(pool, unstuck, [share(f"guest {n}", address=address.format(n)) for n in range(40)]) == 8
    assert pool.submit(share("stranger", address="192.0.2.2"), lambda: "ran").result(30) == "ran"


def test_waiting_work_runs_in_turns_unless_it_was_cancelled_and_is_logged(unstuck, caplog, monkeypatch):
    monkeypatch.setattr(fair_pool, "_WARN_AFTER_SECONDS", 0)
    pool, ran = FairPool("test", 1, "Advice."), []
    pool.submit(Share("hung"), unstuck.wait)
    jobs = [
        pool.submit(Share(name[0]), lambda name=name: ran.append(name)) for name in ("a1", "a2", "a3", "b1")
    ]
    jobs.pop(1).cancel()
    wait_until(lambda: "Work for a waits for a thread" in caplog.text)
    unstuck.set()
    for job in jobs:
        job.result(30)
    assert ran == ["a1", "b1", "a3"]


def test_a_strangers_call_and_housekeeping_run_beside_a_visitors_hung_calls(
    unstuck, in_background, configure
):
    configure(THREADS={"TOOLS": 4})
    tool(name="hang", description="Hang.", public=True, read_only=True)(lambda: unstuck.wait())
    with scripted_model([call("hang")] * 8, call("echo", text="x"), "Echoed.", "Done."):
        greedy = in_background(Chat(), "Hang.")
        wait_until(lambda: ToolCall.objects.filter(state="running").count() == 2)
        assert Chat().send("Echo.").tools[0].state == "succeeded"
        assert asyncio.run(pools.arun_in_housekeeping_thread(Conversation.objects.count)) == 2
        assert ToolCall.objects.filter(state="ready").count() == 6
        unstuck.set()
        assert {each.state for each in greedy.result(60).tools} == {"succeeded"}


def test_a_call_that_waited_for_a_thread_sees_who_the_visitor_is_now(unstuck, configure, monkeypatch, user):
    def disable():
        wait_until(lambda: pools._tool_pool()._waiting)
        type(user).objects.update(is_active=False)

    configure(THREADS={"TOOLS": 1})
    monkeypatch.setattr(tool_call, "_FRESH_SECONDS", 0)
    pools._tool_pool().submit(Share("another"), disable)
    with scripted_model(call("echo", text="x"), "Sorry."):
        Chat(user=user).send("Hello.")
    assert not Entry.objects.exists()


def test_a_call_that_finds_no_free_thread_is_refused_in_the_end(unstuck, configure, monkeypatch):
    configure(THREADS={"TOOLS": 1})
    monkeypatch.setattr(tool_call, "_START_PATIENCE_SECONDS", 0.2)
    pools._tool_pool().submit(Share("another"), unstuck.wait)
    with scripted_model(call("echo", text="x"), "Please try later.") as model:
        turn = Chat().send("Hello.")

    assert (turn.status, turn.tools[0].state) == ("done", "failed")
    assert "too busy" in model.results[0]
    assert not Entry.objects.exists()


def hanging_permission(unstuck, hangs_for):
    hung = []

    def permission(ctx: ToolContext):
        if hangs_for(ctx):
            hung.append(ctx)
            unstuck.wait()
        return True

    tool(name="guarded", description="Guarded.", public=True, permission=permission)(lambda: None)
    return hung


def test_a_permission_that_hangs_for_one_visitor_takes_only_their_share(unstuck, configure, user):
    configure(THREADS={"PROMPTS": 2}, LIMITS={"PROMPT_TIMEOUT": 0.3})
    hung = hanging_permission(unstuck, lambda ctx: ctx.user.is_authenticated)
    with scripted_model(*["Hello."] * 4) as model:
        for _ in range(3):
            Chat(user=user).send("Hi.")
        configure(THREADS={"PROMPTS": 2}, LIMITS={"PROMPT_TIMEOUT": 30})
        Chat().send("Hi.")
    assert len(hung) <= 1
    assert ["guarded" in {each.name for each in request.tools} for request in model.requests] == [
        False
    ] * 3 + [True]


def test_a_permission_that_hangs_for_everyone_spares_other_tools_and_instructions(unstuck, configure):
    configure(THREADS={"PROMPTS": 1}, LIMITS={"PROMPT_TIMEOUT": 2}, INSTRUCTIONS=lambda ctx: "Be brief.")
    hanging_permission(unstuck, lambda ctx: True)
    with scripted_model("Hello.") as model:
        assert Chat().send("Hi.").content == "Hello."
    assert "Be brief." in model.requests[0].instructions
    assert "echo" in {each.name for each in model.requests[0].tools}
