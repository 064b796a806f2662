"""Waiting for the lock under which a visitor's approval rules run."""

import asyncio

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from masheev_django import Chat, tool
from masheev_django.engine.base.threads import arun_db
from masheev_django.engine.steps import visitor_lock
from masheev_django.engine.steps.visitor_lock import VisitorLock, VisitorLocks
from masheev_django.models import ToolCall
from masheev_django.testing import call, scripted_model

pytestmark = pytest.mark.usefixtures("own_tools")


@pytest.mark.parametrize("read_only", [False, True])
def test_each_further_call_with_a_rule_costs_the_same_statements(db, configure, monkeypatch, read_only):
    monkeypatch.setattr("masheev_django.engine.runtime.worker._UPKEEP_SECONDS", 3600)
    configure(LIMITS={"TOOL_CALLS_PER_TURN": None})
    tool(
        lambda: None,
        name="act",
        description="Act.",
        public=True,
        needs_approval=lambda ctx: False,
        read_only=read_only,
    )

    def statements(calls):
        chat = Chat()
        with scripted_model([call("act")] * calls, "Done."), CaptureQueriesContext(connection) as captured:
            assert {each.state for each in chat.send("Go.").tools} == {"succeeded"}
        return len(captured)

    _, few, more, many = map(statements, (1, 2, 4, 12))
    assert many - more == 4 * (more - few)


async def test_another_workers_call_waits_without_writing_until_it_is_told(transactional_db, monkeypatch):
    first, second, asked = VisitorLock("user:1"), VisitorLock("user:1"), asyncio.Queue()
    await arun_db(first.enter)

    async def recorded(job):
        answer = await arun_db(job)
        asked.put_nowait(job.__name__)
        return answer

    async def take():
        async with VisitorLocks().take(second):
            await arun_db(second.leave)

    monkeypatch.setattr(visitor_lock, "_LOOK_AGAIN_SECONDS", 3600)
    monkeypatch.setattr(visitor_lock, "arun_db_with_retry", recorded)
    waiting = asyncio.create_task(take())
    assert [await asked.get(), await asked.get()] == ["enter", "is_taken"]
    await arun_db(first.leave)
    await waiting
    assert [asked.get_nowait() for _ in range(asked.qsize())] == ["is_taken", "enter"]


def test_a_call_is_refused_when_the_lock_is_kept_too_long(db, user, monkeypatch):
    monkeypatch.setattr(visitor_lock, "_PATIENCE_SECONDS", 0.1)
    tool(lambda: None, name="act", description="Act.", needs_approval=lambda ctx: False)
    VisitorLock(f"user:{user.pk}").enter()
    with scripted_model(call("act"), "Later.") as model:
        Chat(user=user).send("Go.")
    assert (ToolCall.objects.get().attempts, "still running" in model.results[0]) == (0, True)
