"""The paths under `sdk/`, called as Cognipeer's SDK calls them."""

from uuid import uuid4

import pytest
import requests

from masheev_django.interop.cognipeer.shapes import turn_json
from masheev_django.models import ApiKey, Conversation
from masheev_django.protocol.shapes import Turn
from tests.clients.keys import issue_key
from tests.site.models import Entry
from tests.support import call, fail
from tests.support.citing import SOURCE, TEXT, cited_answer
from tests.support.visitor import body_of


class Sdk:
    def __init__(self, server, key, hook="default"):
        self.url = f"{server.url}/masheev/sdk/conversation"
        self.headers = {"Authorization": f"Bearer {key}", "x-hook-id": hook}

    def request(self, method, path, body=None):
        with requests.Session() as http:
            http.trust_env = False
            return http.request(method, self.url + path, json=body, headers=self.headers, timeout=60)

    def get(self, path):
        return body_of(self.request("GET", path))

    def post(self, path="", **body):
        return body_of(self.request("POST", path, body))

    def create(self, content, **options):
        return self.post(messages=[{"role": "user", "content": content}], **options)

    def resume(self, first, turn, **result):
        result = {"executionId": turn["pendingAction"]["executionId"], "success": True, **result}
        return self.post(f"/{first['conversationId']}/message/{first['messageId']}/resume", toolResult=result)


@pytest.fixture
def sdk(server, key):
    return Sdk(server, key)


def function(name):
    return {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": {}}},
    }


def test_a_chain_of_three_tools_resumes_with_the_first_message_id(sdk, model):
    model.script(call("one", n=1), call("two", n=2), call("three", n=3), "All three.")
    first = turn = sdk.create("Go", clientTools=[function(name) for name in ("one", "two", "three")])
    assert (first["created"], first["peerId"]) == (True, "default")

    asked = []
    for result in ({"output": "a"}, {"output": '{"b":2}'}, {"success": False, "output": "", "error": "No."}):
        assert turn["status"] == "client_tool_call"
        asked.append((turn["pendingAction"]["toolName"], turn["pendingAction"]["args"]))
        turn = sdk.resume(first, turn, **result)

    assert asked == [("one", {"n": 1}), ("two", {"n": 2}), ("three", {"n": 3})]
    assert model.results == ["a", '{"b":2}', "Error: No."]
    assert (turn["status"], turn["content"]) == ("done", "All three.")
    assert [tool["status"] for tool in turn["tools"]] == ["succeeded", "succeeded", "failed"]


def test_a_result_may_come_from_another_address_but_not_from_another_key(serve, model, user):
    server = serve(MASHEEV={"TRUSTED_PROXIES": 1})
    sdk = Sdk(server, issue_key(user))
    model.script(call("one"))
    turn = sdk.create("Go", clientTools=[function("one")])
    with pytest.raises(AssertionError, match="not_your_call"):
        Sdk(server, issue_key(user)).resume(turn, turn, output="stolen")
    sdk.headers["X-Forwarded-For"] = "192.0.2.7"
    assert sdk.resume(turn, turn, output="mine")["status"] == "done"
    assert model.results == ["mine"]


def test_history_context_and_a_json_answer(sdk, model):
    made = sdk.post(messages=[{"role": "user", "content": "Hi"}, {"role": "ai", "content": "Hello"}])
    model.script('{"sum": 3}')
    schema = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
    options = {"response_format": "json", "response_schema": schema, "additionalContext": "Base ten."}
    turn = sdk.post(f"/{made['conversationId']}/message", content="1 + 2", **options)

    assert turn["output"] == {"sum": 3}
    *earlier, latest = [each["content"] for each in model.requests[0]["messages"][1:]]
    assert earlier == ["Hi", "Hello"]
    assert "Base ten." in latest and latest.endswith("1 + 2")


def test_conversations_and_messages_can_be_read(sdk, server, other_user):
    made = [sdk.create(title)["conversationId"] for title in ("First", "Second", "Third")]
    page = sdk.post("/list", page=1, limit=2)
    assert ([each["_id"] for each in page["data"]], page["total"], page["limit"]) == (made[:0:-1], 3, 2)
    assert sdk.post("/list", sort={"createdAt": 1})["data"][0] == sdk.get(f"/{made[0]}")
    assert sdk.get(f"/{made[0]}")["title"] == "First"
    assert [(each["type"], each["content"]) for each in sdk.get(f"/{made[0]}/message")] == [
        ("user", "First"),
        ("ai", "OK."),
    ]
    assert [each["type"] for each in sdk.get(f"/{made[0]}/message?messagesCount=1")] == ["ai"]

    stranger = Sdk(server, issue_key(other_user))
    assert stranger.post("/list")["data"] == []
    assert stranger.request("GET", f"/{made[0]}/message").status_code == 404


def test_a_waiting_approval_is_a_clear_error_and_cannot_be_skipped(sdk, model):
    model.script(call("send_note", to="sales"))
    turn = sdk.create("Write to sales")
    assert (turn["status"], turn["error"]["code"]) == ("error", "approval_required")
    assert "send_note has not run" in turn["content"]

    pretended = {"pendingAction": {"executionId": turn["pendingApproval"]["invocationId"]}}
    with pytest.raises(AssertionError, match="not_your_call"):
        sdk.resume(turn, pretended, output="approved")
    sdk.post(f"/{turn['conversationId']}/message", content="Yes, I approve")
    assert not Entry.objects.exists()


def test_a_failed_turn_has_its_message_as_content(sdk, model):
    model.script(fail(400), fail(400))
    turn = sdk.create("Go")
    assert turn["status"] == "error" and turn["content"] == turn["error"]["message"]


@pytest.mark.parametrize(("status", "code"), [("running", "still_running"), ("stopped", "stopped")])
def test_other_states_that_the_sdk_has_no_word_for_are_errors_with_a_message(status, code):
    answer = turn_json(
        Turn(conversation_id=uuid4(), message_id=uuid4(), status=status, content="Ha", tools=[])
    )
    assert (answer["status"], answer["error"]["code"]) == ("error", code)
    assert answer["content"] == answer["error"]["message"]


def test_refusals_have_a_message(sdk, server, key):
    def refusal(sdk, path="", body=None):
        response = sdk.request("POST", path, body or {})
        return response.status_code, response.json()["message"]

    assert refusal(Sdk(server, key, "other")) == (401, "This API key is not for the inbox 'other'.")
    assert refusal(Sdk(server, key, None), body={"peerId": "other"})[0] == 401
    assert "masheev_key" in refusal(Sdk(server, server.visitor().token))[1]
    assert refusal(sdk, "/list", {"contactId": "someone"})[0] == 400
    assert "role" in refusal(sdk, body={"messages": [{"role": "system", "content": "x"}]})[1]
    assert refusal(sdk, "s/unknown")[0] == 404
    assert not Conversation.objects.exists()

    assert Sdk(server, key, None).post(peerId=" Default ")["created"]
    ApiKey.objects.all().delete()
    assert refusal(sdk)[0] == 401


def test_a_turn_and_its_message_have_their_sources(sdk, model):
    model.script(cited_answer())
    turn = sdk.create("How long?")
    assert (turn["content"], turn["sources"]) == (TEXT, [SOURCE])
    messages = sdk.get(f"/{turn['conversationId']}/message")
    assert [message.get("sources") for message in messages] == [None, [SOURCE]]
