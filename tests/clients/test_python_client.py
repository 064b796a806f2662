"""`masheev_django.client` against a real server."""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from django.utils import timezone
from pydantic import BaseModel, field_validator

from masheev_django import ToolResult, decide_approval
from masheev_django.client import Client, MasheevError, client_tool
from masheev_django.models import ApiKey, Conversation, Message, Session, ToolCall
from tests.site.models import Entry
from tests.support import Gate, call, calls, fail, say, wait_until

from .keys import issue_key


@pytest.fixture
def connect(server, key):
    clients = []

    def connect(url=f"{server.url}/masheev/", key=key, **options):
        clients.append(Client(url, key, **options))
        return clients[-1].conversations

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def conversations(connect):
    return connect()


def tide(harbour: str, day: date, unit: Literal["m", "ft"] = "m") -> dict:
    """Give the height of high water.

    Args:
        harbour: The harbour's name.
    """
    return {"harbour": harbour, "weekday": day.strftime("%A"), "height": Decimal("4.20"), "unit": unit}


def ping() -> str:
    """Check the line."""
    return "pong"


def refusal(action):
    with pytest.raises(MasheevError) as raised:
        action()
    return raised.value


def test_a_typed_function_is_a_tool(conversations, model):
    model.script(call("tide", harbour="Brest", day="2027-01-04"), "High water is 4.2 m.")
    turn = conversations.create("When is high water?", client_tools=[tide])

    assert (turn.status, turn.content) == ("done", "High water is 4.2 m.")
    assert json.loads(*model.results) == {
        "harbour": "Brest",
        "weekday": "Monday",
        "height": "4.20",
        "unit": "m",
    }
    [offered] = [
        each["function"] for each in model.requests[0]["tools"] if each["function"]["name"] == "tide"
    ]
    assert offered["description"] == "Give the height of high water."
    assert offered["parameters"]["required"] == ["harbour", "day"]
    assert offered["parameters"]["properties"]["harbour"]["description"] == "The harbour's name."


def test_it_runs_with_no_django_settings(server, key, model):
    script = f"""
from masheev_django.client import Client

def double(number: int) -> int:
    "Double a number."
    return number * 2

print(Client("{server.url}/masheev", " {key}\\n").conversations.create("Go", client_tools=[double]).content)
"""
    model.script(call("double", number=21), lambda body: f"It is {body['messages'][-1]['content']}.")
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=90)
    assert done.stdout == "It is 42.\n", done.stderr


def test_openai_shaped_and_async_tools_chain(conversations, model):
    async def berth(boat: str) -> int:
        """Find a boat's berth."""
        await asyncio.sleep(0)
        return 17

    parameters = {"type": "object", "properties": {"berth": {"type": "number"}}}
    fee = {
        "type": "function",
        "function": {"name": "fee", "parameters": parameters},
        "implementation": lambda berth: [berth, "12 a night"],
    }
    model.script(
        call("berth", boat="Tern"), calls(call("fee", berth=17), call("echo", text="x"), call("ping"))
    )
    turn = conversations.create([{"role": "user", "content": "Fee?"}], client_tools=[berth, fee, ping])

    assert model.results == ["17", '[17,"12 a night"]', '{"echo":"x"}', "pong"]
    assert [(tool.name, tool.state) for tool in turn.tools] == [
        (name, "succeeded") for name in ("berth", "fee", "echo", "ping")
    ]


def test_an_async_tool_runs_when_the_caller_has_a_loop(conversations, model):
    async def later() -> str:
        return "awaited"

    async def notebook():
        return conversations.create("Go", client_tools=[later])

    model.script(call("later"))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, notebook()).result()
    assert model.results == ["awaited"]


def test_any_result_reaches_the_model(conversations, model):
    values = [0, False, None, "", [1], "a\x00\ud800", object(), "x" * 2_000_000, ToolResult(error="Shut.")]
    model.script(calls(*[call("give", index=index) for index in range(len(values))]))

    def give(index: int):
        return values[index]

    turn = conversations.create("Go", client_tools=[give])
    nothing = "The tool ran and returned nothing."
    assert model.results[:6] == ["0", "false", nothing, nothing, "[1]", "a\ufffd\ufffd"]
    assert "not JSON" in model.results[6] and "shortened" in model.results[7]
    assert model.results[8] == "Error: Shut."
    assert [tool.state for tool in turn.tools] == ["succeeded"] * 8 + ["failed"]


def test_a_raised_error_fails_the_call_and_the_turn_goes_on(conversations, model):
    def radio() -> None:
        raise OSError("The radio is off.")

    model.script(calls(call("radio"), call("tide", harbour="Brest", day="soon")), "Sorry.")
    turn = conversations.create("Go", client_tools=[radio, tide])
    assert model.results[0] == "Error: The radio is off."
    assert "Invalid arguments" in model.results[1]
    assert (turn.content, [tool.state for tool in turn.tools]) == ("Sorry.", ["failed", "failed"])


def test_max_tool_executions_stops_the_turn_and_leaves_the_conversation_usable(connect, model):
    conversations = connect(max_tool_executions=2)
    model.script(call("ping"), calls(call("ping"), call("ping"), call("ping")))
    model.default = say("Too late.", gate=Gate())

    assert refusal(lambda: conversations.create("Go", client_tools=[ping])).code == "max_tool_executions"
    assert [each.state for each in ToolCall.objects.all()] == ["succeeded"] * 2 + ["failed"] * 2
    model.default = "Back."
    assert conversations.send_message(Conversation.objects.get().pk, "Hello?").content == "Back."


def test_manual_execution_with_a_typed_answer(connect, model):
    class Forecast(BaseModel):
        day: date
        height: Decimal

    conversations = connect(auto_execute_tools=False)
    model.script(call("ping"), call("ping"), '{"day": "2027-01-04", "height": 4.2}')
    turn = conversations.create("Go", client_tools=[ping], response_schema=Forecast)
    assert (turn.status, turn.pending_action.tool_name) == ("client_tool_call", "ping")

    result = {"execution_id": turn.pending_action.execution_id, "success": True, "output": "by hand"}
    assert refusal(lambda: connect().resume_message(turn.conversation_id, result)).code == "not_your_call"
    turn = conversations.resume_message(turn.conversation_id, result)
    failure = {"execution_id": turn.pending_action.execution_id, "error": "No line."}
    turn = conversations.resume_message(str(turn.conversation_id), failure)

    assert model.results == ["by hand", "Error: No line."]
    assert turn.output == Forecast(day=date(2027, 1, 4), height=Decimal("4.2"))


def test_a_tool_with_no_implementation_is_left_to_the_caller(conversations, model):
    model.script(call("ask_harbour_master"), call("ping"), "Done.")
    turn = conversations.create("Go", client_tools=[{"name": "ask_harbour_master"}, ping])
    result = {"execution_id": turn.pending_action.execution_id, "output": "Yes."}
    assert conversations.resume_message(turn.conversation_id, result).content == "Done."
    assert model.results == ["Yes.", "pong"]


def test_a_json_schema_shapes_the_output(conversations, model):
    model.script('{"knots": 12}')
    schema = {"type": "object", "properties": {"knots": {"type": "integer"}}, "required": ["knots"]}
    assert conversations.create("Wind?", response_schema=schema).output == {"knots": 12}


def test_an_answer_that_a_validator_refuses_is_an_error(conversations, model):
    class Even(BaseModel):
        number: int

        @field_validator("number")
        @classmethod
        def even(cls, number):
            assert number % 2 == 0
            return number

    model.script('{"number": 3}')
    assert refusal(lambda: conversations.create("Go", response_schema=Even)).code == "invalid_output"


def test_a_tool_that_needs_approval_runs_only_once_approved(conversations, model):
    ran = []

    @client_tool(needs_approval=True, name="cast_off", timeout=5)
    def leave(boat: str) -> None:
        ran.append(boat)

    model.script(call("cast_off", boat="Tern"), call("cast_off", boat="Skua"), "Tern has left.")
    turn = conversations.create("Go", client_tools=[leave])
    assert (turn.status, turn.pending_approval.args, ran) == ("approval_required", {"boat": "Tern"}, [])
    turn = conversations.decline(conversations.approve(turn), "Not that one")

    assert (turn.content, ran) == ("Tern has left.", ["Tern"])
    assert "Not that one" in model.results[1]
    assert ToolCall.objects.first().timeout == 5
    assert refusal(lambda: conversations.approve(turn)).code == "nothing_pending"


def test_a_key_cannot_give_a_staff_approval(conversations, model, admin_user):
    model.script(call("grant_credit", amount=5), "Granted.")
    turn = conversations.create("Credit me")
    assert refusal(lambda: conversations.approve(turn)).code == "staff_only"
    assert not Entry.objects.exists()

    decide_approval(turn.pending_approval.approval_id, by=admin_user, approved=True)
    assert conversations.refresh(turn.conversation_id).content == "Granted."


def test_lost_answers_are_asked_for_again_and_nothing_happens_twice(connect, proxy, model):
    ran = []
    conversations = connect(proxy.url)
    proxy.lose = ["conversations/", "resume/", "messages/"]
    model.script(call("count"), "First.", "Second.")

    turn = conversations.create("One", client_tools=[client_tool(lambda: ran.append(1), name="count")])
    assert conversations.send_message(turn.conversation_id, "Two").content == "Second."
    assert (proxy.lose, ran, len(model.requests)) == ([], [1], 3)
    assert [m.content for m in Message.objects.filter(role="user")] == ["One", "Two"]


def test_it_keeps_waiting_while_the_turn_is_running(connect, proxy, model):
    proxy.wait = 0.05
    model.script(say("At last.", gate=(gate := Gate())))
    with ThreadPoolExecutor(1) as thread:
        turn = thread.submit(connect(proxy.url).create, "Go")
        wait_until(lambda: sum(path.endswith("turn/") for path in proxy.paths) > 1)
        gate.release()
        assert turn.result().content == "At last."


def test_an_expired_session_is_reopened_but_a_revoked_key_is_not(conversations):
    turn = conversations.create("One")
    Session.objects.update(expires_at=timezone.now())
    assert conversations.send_message(turn.conversation_id, "Two").status == "done"

    ApiKey.objects.update(revoked_at=timezone.now())
    error = refusal(lambda: conversations.send_message(turn.conversation_id, "Three"))
    assert (error.code, error.status) == ("bad_credentials", 401)


def test_a_key_finds_its_own_inbox(connect, user):
    support = issue_key(user, "support")
    connect(key=support).create("Hello")
    assert Conversation.objects.get().inbox.slug == "support"
    assert refusal(connect(key=support, inbox="default").create).code == "bad_credentials"


def test_a_failed_turn_can_be_retried_with_its_tools(conversations, model):
    model.script(fail(400), call("ping"), "Recovered.")
    turn = conversations.create("Go", client_tools=[ping])
    assert turn.status == "error" and turn.error.message
    assert conversations.retry(turn.conversation_id).content == "Recovered."


def test_conversations_can_be_read_listed_and_deleted(conversations):
    history = [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}]
    made = conversations.create(history).conversation_id
    assert [message.content for message in conversations.get(made).messages] == ["A", "B"]
    assert [each.conversation_id for each in conversations.list().results] == [made]
    conversations.delete(made)
    assert refusal(lambda: conversations.get(made)).status == 404


def test_mistakes_get_errors_that_name_the_cause(connect, server, proxy):
    assert "masheev_django.urls" in refusal(connect(f"{server.url}/elsewhere/").create).message
    assert "https://" in refusal(lambda: connect("example.com")).message
    assert "masheev_key" in refusal(lambda: connect(key=None)).message
    assert refusal(connect(key="mshk_wrong").create).code == "bad_credentials"
    assert "conversation_id" in refusal(lambda: connect().get("../sessions")).message
    assert "server tool" in refusal(lambda: connect().create("Hi", client_tools=[{"name": "echo"}])).message
    proxy.lose = ["sessions/"]
    assert refusal(connect(proxy.url, retries=0).create).code == "network"
