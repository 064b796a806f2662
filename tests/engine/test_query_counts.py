"""Unlike time, the number of statements in a turn is repeatable."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from masheev_django import tool
from masheev_django.testing import call, scripted_model
from tests.api.client import PICK, Caller, ok

pytestmark = pytest.mark.usefixtures("db", "own_tools")


@pytest.fixture
def visitor(user, own_tools, configure, monkeypatch):
    monkeypatch.setattr(
        "masheev_django.engine.runtime.worker._UPKEEP_SECONDS", 3600
    )  # its queries go by the clock
    configure(LIMITS={"MESSAGES_PER_MINUTE": 1000, "TOKENS_PER_DAY": 10**9})
    tool(name="look", description="Look.")(lambda: "seen")
    visitor = Caller(user).open(tools=[PICK])
    with scripted_model("Hello."):
        visitor.say("hi")
    return visitor


def statements(act, *steps):
    with scripted_model(*steps), CaptureQueriesContext(connection) as captured:
        assert act()["status"] == "done"
    return sum("SAVEPOINT" not in query["sql"] for query in captured)


def test_a_plain_answer(visitor):
    assert statements(lambda: visitor.say("hi"), "Hello.") == 27


def test_a_turn_with_a_server_tool_however_long_the_conversation_and_many_the_tools(visitor):
    for turn in range(30):
        tool(name=f"extra_{turn}", description="Do nothing.")(lambda: None)
        assert statements(lambda: visitor.say("look"), call("look"), "Seen.") == 61


def test_a_turn_with_a_client_tool(visitor):
    assert statements(lambda: ok(visitor.answer(visitor.say("when?"), 1)), call("pick"), "Picked.") == 88
