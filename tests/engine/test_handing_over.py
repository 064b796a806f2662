import pytest

from masheev_django import ToolContext, tool
from masheev_django.engine.state.transition import tick
from masheev_django.testing import call, scripted_model
from tests.api.client import PICK, Caller, ok

pytestmark = pytest.mark.django_db


def test_a_null_that_the_schema_refuses_is_not_handed_over():
    search = {"name": "search", "parameters": {"properties": {"q": {}, "limit": {"type": "number"}}}}
    visitor = Caller().open(tools=[search | {"needsApproval": True}])
    with scripted_model(call("search", q="mug", limit=None)):
        turn = visitor.say("find")
        assert turn["pendingApproval"]["args"] == {"q": "mug"}
        assert ok(visitor.decide(turn))["pendingAction"]["args"] == {"q": "mug"}


def test_a_call_does_not_time_out_or_move_while_it_waits_behind_another(user, pass_time):
    program = Caller(user).open(tools=[PICK])
    with scripted_model([call("pick")] * 4, "Picked."):
        turn = program.say("pick four")
        other_tab = Caller(user).open(tools=[PICK]).joining(program)
        for _ in range(4):
            pass_time(seconds=40)
            tick(program.conversation_id)
            assert other_tab.events("action:invoke") == []
            turn = ok(program.answer(turn, "Friday"))
    assert [each["state"] for each in turn["tools"]] == ["succeeded"] * 4


def test_a_call_does_not_time_out_while_a_server_tool_keeps_the_turn_running(own_tools, pass_time):
    @tool(public=True, timeout=600)
    def report(ctx: ToolContext):
        """Take a long time."""
        for _ in range(2):
            pass_time(seconds=100)
            tick(ctx.conversation.pk)

    with scripted_model([call("pick"), call("report")], "Done."):
        assert Caller().open(tools=[PICK]).say("both")["status"] == "client_tool_call"
