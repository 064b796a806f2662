import pytest
from django.db import connection

from tests.site.models import Entry
from tests.support import call, say

from .scenes import ANSWER, at_once, states

# The test settings lift these, which would leave their queries out.
COUNTED = {
    "MESSAGES_PER_MINUTE": 20,
    "SESSIONS_PER_MINUTE": 60,
    "VISITORS_PER_HOUR": 120,
    "TOKENS_PER_DAY": 10**9,
}


@pytest.mark.skipif(connection.vendor != "sqlite", reason="about SQLite's one lock")
@pytest.mark.parametrize("processes", [1, 2])
def test_fifty_conversations_at_once_meet_no_lock_error(start, make_server, model, processes):
    servers = start(*(make_server(MASHEEV={"LIMITS": COUNTED}) for _ in range(processes)))
    answer = say(ANSWER, delay=0.2)  # slow enough for its draft to be stored
    model.default = lambda request: (
        answer if request["messages"][-1]["role"] == "tool" else call("echo", text="x")
    )

    def converse(number):
        visitor = servers[number % processes].visitor()
        with visitor.socket() as socket:
            socket.send("message", content="Hello.")
            first = socket.until("turn", timeout=60)
        visitor.conversation_id = first["conversationId"]
        return [first, visitor.say("Again.", wait=60)]

    turns = [turn for both in at_once(converse, range(50)) for turn in both]

    assert {(turn["status"], turn["content"], *states(turn)) for turn in turns} == {
        ("done", ANSWER, "succeeded")
    }
    assert Entry.objects.count() == 100
    assert not any("locked" in server.log for server in servers)
