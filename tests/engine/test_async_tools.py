"""Async tools as a server runs them: on a loop of their own, borrowing a thread only for blocking work."""

import asyncio
import threading
from contextlib import contextmanager
from contextvars import ContextVar

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import Group
from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext

from masheev_django import Chat, ToolContext, ToolError, tool
from masheev_django.engine.base.site_code import pools
from masheev_django.engine.base.site_code.call_thread import CallThread
from masheev_django.engine.base.site_code.fair_pool import FairPool, Share
from masheev_django.engine.steps import tool_run
from masheev_django.models import Counter, ToolCall
from masheev_django.testing import call, scripted_model
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("transactional_db", "own_tools")

tenant, on_this_thread = ContextVar("tenant"), threading.local()


@contextmanager
def in_tenant(ctx):
    token, on_this_thread.call = tenant.set("north"), ctx.call_id
    try:
        yield
    finally:
        tenant.reset(token)
        del on_this_thread.call


def run(function, times=1, chat=None, **options):
    tool(function, name="act", description="Act.", public=True, **options)
    with scripted_model([call("act")] * times, "Done."):
        (chat or Chat()).send("Go.")
    return list(ToolCall.objects.all())


@pytest.mark.parametrize("hook", [None, in_tenant])
def test_more_calls_can_wait_at_once_than_there_are_threads(configure, hook):
    configure(THREADS={"TOOLS": 1}, AROUND_TOOL=hook)
    together = asyncio.Barrier(5)

    async def act():
        await Group.objects.acount()
        await together.wait()
        return await Group.objects.acount()

    assert [each.result["data"] for each in run(act, 5, read_only=True, timeout=30)] == [0] * 5


def test_a_call_has_the_visitors_locale_hook_and_session(configure, client):
    configure(AROUND_TOOL=in_tenant)

    async def act(ctx: ToolContext):
        await asyncio.sleep(0)
        ctx.session["seen"] = True
        own_thread = await sync_to_async(lambda: on_this_thread.call == ctx.call_id)()
        names = Group.objects.values_list("name", flat=True)
        return [gettext("Yes"), timezone.get_current_timezone_name(), tenant.get(), own_thread, names]

    Group.objects.create(name="staff")
    with translation.override("de"), timezone.override("Asia/Tokyo"):
        [done] = run(act, chat=Chat(session=client.session))
    assert done.result["data"] == ["Ja", "Asia/Tokyo", "north", True, ["staff"]]
    assert client.session["seen"]


@pytest.mark.parametrize(("error", "heard"), [(ToolError("No."), "No."), (SystemExit(), "The tool failed.")])
def test_a_transaction_in_the_hook_spans_the_call_and_rolls_back(configure, error, heard):
    configure(AROUND_TOOL=lambda ctx: transaction.atomic())

    async def act():
        await Group.objects.acreate(name="half done")
        await asyncio.sleep(0.05)
        assert await Group.objects.aexists()
        raise error

    assert run(act)[0].result["error"] == heard
    assert not Group.objects.exists()
    wait_until(lambda: not pools._tool_pool()._held)


def test_a_hook_that_refuses_keeps_the_tool_from_running(configure):
    def refuse(ctx):
        raise ToolError("Closed.")

    async def act():
        await Group.objects.acreate(name="ran")

    configure(AROUND_TOOL=refuse)
    assert (run(act)[0].result["error"], Group.objects.exists()) == ("Closed.", False)


def test_an_iterator_keeps_its_connection_between_awaits():
    async def act():
        rows = Group.objects.order_by("name").aiterator(chunk_size=1)
        return [await asyncio.sleep(0.05, group.name) async for group in rows]

    Group.objects.bulk_create([Group(name=name) for name in "abc"])
    assert run(act)[0].result["data"] == ["a", "b", "c"]


@pytest.mark.parametrize("option", ["read_only", "idempotent"])
def test_a_call_that_is_safe_to_interrupt_is_cancelled_at_its_timeout(option, caplog):
    ended = []

    async def act():
        try:
            await asyncio.Event().wait()
        finally:
            ended.append("cancelled")

    calls = run(act, 2, timeout=0.05, **{option: True})
    assert [(each.state, each.late_result) for each in calls] == [("unknown", None)] * 2
    wait_until(lambda: len(ended) == 2 and "cancelled at its timeout" in caplog.text)


def test_any_other_call_runs_to_its_end_and_its_result_is_kept():
    turn_ended = threading.Event()

    async def act():
        await asyncio.to_thread(turn_ended.wait, 30)
        return "paid"

    assert run(act, timeout=0.05, needs_approval=lambda ctx: False)[0].state == "unknown"
    turn_ended.set()
    wait_until(lambda: ToolCall.objects.get().late_result == {"success": True, "data": "paid"})
    wait_until(lambda: not Counter.objects.filter(key__startswith="visitor-lock:").exists())


@pytest.mark.parametrize("hook", [None, in_tenant])
def test_a_claimed_call_starts_without_queueing_for_a_thread_again(configure, hook):
    configure(THREADS={"TOOLS": 1}, AROUND_TOOL=hook)
    started = threading.Event()

    @tool(public=True, read_only=True)
    async def first():
        """Start."""
        started.set()

    @tool(public=True, read_only=True)
    def second():
        """Keep the only thread until the other call, if it is claimed, has started."""
        return ToolCall.objects.get(name="first").state == "ready" or started.wait(5)

    with scripted_model([call("first"), call("second"), call("second")], "Done."):
        Chat().send("Go.")
    assert [each.result["data"] for each in ToolCall.objects.filter(name="second")] == [True, True]


def test_a_running_calls_query_goes_before_calls_that_have_not_started():
    pool, share, release, ran = FairPool("test", 1, ""), Share("visitor"), threading.Event(), []
    thread = CallThread(pool, share, has_hook=False)
    thread.submit(ran.append, "start")
    pool.submit(share, thread.serve).result(30)
    wait_until(lambda: not pool._held)
    pool.submit(share, lambda: release.wait(30))
    new_call = pool.submit(share, lambda: ran.append("new call"))
    thread.submit(ran.append, "query")
    release.set()
    new_call.result(30)
    assert ran == ["start", "query", "new call"]


def test_a_call_that_was_closed_before_it_could_start_never_does(configure, monkeypatch, caplog):
    turn_ended, ran = threading.Event(), []

    @contextmanager
    def held_up(ctx):
        turn_ended.wait(30)
        yield

    async def act():
        ran.append("paid")

    monkeypatch.setattr(tool_run, "_AT_ONCE_SECONDS", 0)
    configure(AROUND_TOOL=held_up)
    assert run(act, timeout=0.05, needs_approval=lambda ctx: False)[0].state == "unknown"
    turn_ended.set()
    wait_until(lambda: not Counter.objects.filter(key__startswith="visitor-lock:").exists())
    wait_until(lambda: "was not run" in caplog.text)
    assert not ran


def test_neither_a_tool_nor_its_rule_runs_on_the_engines_loop():
    loops = []

    async def note(ctx):
        loops.append(asyncio.get_running_loop())
        return False

    def engines_loop(request):
        loops.append(asyncio.get_running_loop())
        return "Done."

    tool(note, name="act", description="Act.", public=True, needs_approval=note)
    with scripted_model(call("act"), engines_loop):
        Chat().send("Go.")
    assert len(set(loops)) == 3
