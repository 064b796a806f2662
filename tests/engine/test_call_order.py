"""A reply's calls that are not read-only start in the model's order and never overlap."""

from threading import Barrier

import pytest

from masheev_django import Chat, ToolContext, ToolError, engine, tool
from masheev_django.engine.state import ordering
from masheev_django.engine.state.transition import tick
from masheev_django.models import ToolCall
from masheev_django.testing import call, scripted_model
from masheev_django.tools import registry
from tests.api.client import PICK, Caller, ok
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("own_tools")


def declare(name, function, **options):
    tool(function, name=name, description=name, public=True, **options)


def states():
    return list(ToolCall.objects.values_list("state", flat=True))


@pytest.fixture
def done(own_tools):
    """What the tool `note` was called with, in order."""
    done = []

    def note(item: str):
        done.append(item)

    declare("note", note)
    return done


def test_calls_that_append_to_a_session_list_keep_every_item(transactional_db, client):
    def add(ctx: ToolContext, item: str):
        assert states().count("running") == 1
        ctx.session["cart"] = [*ctx.session.get("cart", []), item]

    declare("add", add)
    with scripted_model([call("add", item=item) for item in "abc"], "Added."):
        Chat(session=client.session).send("Add three.")
    assert client.session["cart"] == ["a", "b", "c"]


def test_read_only_calls_run_beside_each_other_and_beside_a_write(transactional_db):
    together = Barrier(3, timeout=30)
    declare("look", lambda: together.wait(), read_only=True)
    declare("act", lambda: together.wait())
    with scripted_model([call("look"), call("act"), call("look")], "Done."):
        Chat().send("Go.")
    assert states() == ["succeeded"] * 3


def test_a_call_that_fails_or_awaits_a_decision_stops_no_other(db, done):
    def fail():
        raise ToolError("No.")

    declare("fail", fail)
    declare("ask", lambda: done.append("asked"), needs_approval=True)
    with scripted_model([call("ask"), call("note", item="a"), call("fail"), call("note", item="b")], "Done."):
        chat = Chat()
        assert (chat.send("Go.").status, done) == ("approval_required", ["a", "b"])
        assert (chat.approve().status, done) == ("done", ["a", "b", "asked"])


@pytest.mark.parametrize(("read_only", "second"), [(False, "ready"), (True, "offered")])
def test_a_page_is_offered_its_next_call_when_the_previous_has_ended(db, read_only, second):
    visitor = Caller().open(tools=[PICK | {"readOnly": read_only}])
    with scripted_model([call("pick"), call("pick")], "Picked."):
        turn = visitor.say("Pick twice.")
        assert states() == ["running", second]
        assert ok(visitor.answer(ok(visitor.answer(turn, 1)), 2))["content"] == "Picked."


def test_the_server_and_the_page_share_one_order(db, done):
    visitor = Caller().open(tools=[PICK])
    with scripted_model([call("note", item="a"), call("pick"), call("note", item="b")], "Done."):
        turn = visitor.say("Go.")
        assert (turn["status"], done) == ("client_tool_call", ["a"])
        assert (ok(visitor.answer(turn, 1))["status"], done) == ("done", ["a", "b"])


def test_a_call_approved_while_another_runs_waits_for_it(db, done):
    declare("ask", lambda: done.append("asked"), needs_approval=True)
    visitor = Caller().open(tools=[PICK])
    with scripted_model([call("ask"), call("pick"), call("note", item="last")], "Done."):
        turn = visitor.say("Go.")
        ok(visitor.decide(turn))
        assert done == []
        ok(visitor.answer(turn, 1))
    assert done == ["asked", "last"]


def test_a_new_message_cancels_what_waits_behind_the_page(db, done):
    visitor = Caller().open(tools=[PICK])
    with scripted_model([call("pick"), call("note", item="a")], "Fine."):
        visitor.say("Go.")
        assert visitor.say("Never mind.")["content"] == "Fine."
    assert (states(), done) == (["unknown", "cancelled"], [])


@pytest.mark.parametrize(("reports", "second"), [(True, "succeeded"), (False, "cancelled")])
def test_a_call_behind_a_pages_timeout_runs_only_once_the_page_has_reported(
    db, done, pass_time, reports, second
):
    visitor = Caller().open(tools=[PICK | {"timeout": 1000}])
    with scripted_model([call("pick"), call("note", item="a")], "Done."):
        turn = visitor.say("Go.")
        pass_time(seconds=2)
        tick(turn["conversationId"])
        assert states() == ["unknown", "ready"]
        if reports:
            ok(visitor.answer(turn, 1))
        else:
            pass_time(seconds=ordering._HOLD_SECONDS)
            engine.run_command(tick, turn["conversationId"])
        assert ok(visitor.get())["turn"]["status"] == "done"
    assert states() == ["unknown", second]


def test_a_call_does_not_overlap_one_that_ran_past_its_timeout(transactional_db, done):
    def slow():
        wait_until(lambda: states()[0] == "unknown")
        done.append(states()[1])

    declare("overrun", slow, timeout=0.01)
    with scripted_model([call("overrun"), call("note", item="next")], "Done."):
        Chat().send("Go.")
    assert done == ["ready", "next"]


def test_a_call_whose_tool_stopped_being_read_only_goes_in_line(db, done):
    def deploy(ctx):
        registry.get("look").read_only = not ctx.call_id
        return True

    declare("look", lambda: done.append("looked"), read_only=True, permission=deploy)
    visitor = Caller().open(tools=[PICK])
    with scripted_model([call("pick"), call("look")], "Done."):
        turn = visitor.say("Go.")
        assert done == []
        ok(visitor.answer(turn, 1))
    assert done == ["looked"]
