"""What only the Python client has: typed functions and answers. `test_both_clients.py` has the rest."""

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
from pydantic import BaseModel, field_validator

from masheev_django import ToolResult
from masheev_django.client import Client, MasheevError, client_tool
from masheev_django.models import ToolCall
from tests.support import call, calls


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


def test_results_that_json_lacks_reach_the_model(conversations, model):
    values = ["a\x00\ud800", object(), ToolResult(error="Shut.")]
    model.script(calls(*[call("give", index=index) for index in range(len(values))]))

    def give(index: int):
        return values[index]

    turn = conversations.create("Go", client_tools=[give])
    assert model.results[::2] == ["a\ufffd\ufffd", "Error: Shut."]
    assert "not JSON" in model.results[1]
    assert [tool.state for tool in turn.tools] == ["succeeded", "succeeded", "failed"]


def test_a_raised_error_fails_the_call_and_the_turn_goes_on(conversations, model):
    def radio() -> None:
        raise OSError("The radio is off.")

    model.script(calls(call("radio"), call("tide", harbour="Brest", day="soon")), "Sorry.")
    turn = conversations.create("Go", client_tools=[radio, tide])
    assert model.results[0] == "Error: The radio is off."
    assert "Invalid arguments" in model.results[1]
    assert (turn.content, [tool.state for tool in turn.tools]) == ("Sorry.", ["failed", "failed"])


def test_manual_execution_with_a_typed_answer(connect, model):
    class Forecast(BaseModel):
        day: date
        height: Decimal

    conversations = connect(auto_execute_tools=False)
    model.script(call("ping"), call("ping"), '{"day": "2027-01-04", "height": 4.2}')
    turn = conversations.create("Go", client_tools=[ping], response_schema=Forecast)
    assert (turn.status, turn.pending_action.tool_name) == ("client_tool_call", "ping")

    result = {"execution_id": turn.pending_action.execution_id, "success": True, "output": "by hand"}
    turn = conversations.resume_message(turn.conversation_id, result)
    failure = {"execution_id": turn.pending_action.execution_id, "error": "No line."}
    turn = conversations.resume_message(str(turn.conversation_id), failure)

    assert model.results == ["by hand", "Error: No line."]
    assert turn.output == Forecast(day=date(2027, 1, 4), height=Decimal("4.2"))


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
