"""An answer that is too large to read ends its call, through every door."""

from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed

from masheev_django.models import ApiKey, Inbox, ToolCall
from masheev_django.testing import call, scripted_model
from tests import support

from .client import PICK, Caller, ok, refusal

HUGE = "x" * 1_100_000


def states():
    return list(ToolCall.objects.order_by("created_at", "index").values_list("state", flat=True))


def test_over_http_it_ends_only_the_senders_call_and_a_message_ends_none(db):
    page, stranger = Caller().open(tools=[PICK]), Caller().open(tools=[PICK])
    with scripted_model(call("pick"), call("pick"), "It was too large.") as model:
        turn = page.say("pick")
        stranger.say("pick")
        assert refusal(page.try_say(HUGE)) == (413, "too_large")
        assert refusal(Caller().open().joining(page).answer(turn, HUGE)) == (413, "too_large")
        assert states() == ["running", "running"]
        assert refusal(page.answer(turn, HUGE)) == (413, "too_large")
    assert states() == ["unknown", "running"]
    assert ok(page.get("turn/"))["status"] == "done"
    assert "too large" in model.results[0]


def test_through_the_sdks_paths(client, user):
    _, secret = ApiKey.issue(inbox=Inbox.objects.get(), user=user)

    def post(path, body, address):
        headers = {"authorization": f"Bearer {secret}"}
        url = f"/masheev/sdk/conversation{path}"
        return client.post(url, body, "application/json", headers=headers, REMOTE_ADDR=address)

    with scripted_model(call("pick"), "It was too large."):
        opening = {"messages": [{"role": "user", "content": "pick"}], "clientTools": [PICK]}
        turn = ok(post("", opening, "192.0.2.1"))
        result = {"executionId": turn["pendingAction"]["executionId"], "success": True, "output": HUGE}
        path = f"/{turn['conversationId']}/message/{turn['messageId']}/resume"
        assert post(path, {"toolResult": result}, "192.0.2.2").status_code == 413
    assert states() == ["unknown"]


def test_an_ag_ui_run_ends_the_call_that_it_names(db):
    page = Caller().open(tools=[PICK])
    with scripted_model(call("pick"), call("pick"), "It was too large."):
        call_id = page.say("pick")["pendingAction"]["executionId"]
        page.conversation_id = None
        page.say("pick")
        result = {"id": "1", "role": "tool", "toolCallId": call_id, "content": HUGE}
        run = {"threadId": "one", "runId": "two", "messages": [result]}
        assert refusal(page.request("post", "ag-ui/", run)) == (413, "too_large")
    assert states() == ["unknown", "running"]


@pytest.mark.parametrize("limit", [2000, None], ids=["our limit", "Daphne's own limit"])
def test_on_a_socket(serve, model, limit):
    model.script(support.call("pick"), "It was too large.")
    visitor = serve(MASHEEV={"LIMITS": {"BODY_BYTES": limit}}).visitor(tools=[PICK])
    with visitor.socket() as socket:
        socket.send("message", content="Pick.")
        call_id = socket.until("action:invoke")["invocationId"]
        with suppress(ConnectionClosed, ConnectionError):
            socket.send("action:result", result=HUGE[: limit and limit * 2], invocationId=call_id)
        support.wait_until(lambda: len(model.requests) == 2)
    assert states() == ["unknown"]
    assert "too large" in str(model.requests[-1])
