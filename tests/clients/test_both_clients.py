"""One set of scenarios for the Python and the JavaScript client, against a real server."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import pytest
from django.utils import timezone

from masheev_django import decide_approval
from masheev_django.models import ApiKey, Session
from tests.site.models import Entry
from tests.support import Gate, call, calls, fail, say, wait_until
from tests.support.citing import SOURCE, TEXT, cited_answer

from .keys import issue_key
from .programs import JavaScriptProgram, PythonProgram, Refused, tool

PING = tool("ping", returns="pong")
NOTHING = "The tool ran and returned nothing."
ERROR_CHARS = 256 * 1024 // 8
FLAG = {"type": "object", "properties": {"flag": {"enum": ["red", "green"]}}, "required": ["flag"]}
KNOTS = {"type": "object", "properties": {"knots": {"type": "integer"}}, "required": ["knots"]}


@pytest.fixture(params=["python", "javascript"])
def connect(request, server, key, monkeypatch):
    with ExitStack() as stack:
        if request.param == "python":
            program = partial(PythonProgram, stack, monkeypatch)
        else:
            program = partial(JavaScriptProgram, request.getfixturevalue("node"))
        yield lambda url=f"{server.url}/masheev", key=key, **options: program(url, key, **options)


@pytest.fixture
def program(connect):
    return connect()


def refusal(action, *args, **options):
    with pytest.raises(Refused) as raised:
        action(*args, **options)
    return raised.value


def states(turn):
    return [each["state"] for each in turn["tools"]]


def texts(program, turn):
    return [message["content"] for message in program("get", turn["conversationId"])["messages"]]


def failed_turn(program, model):
    model.default = fail(401)
    turn = program("create", "Go", client_tools=[PING])
    model.default = "OK."
    assert turn["status"] == "error" and turn["error"]["message"]
    return turn


@dataclass
class Scenario:
    """One message with `tools`, which the model answers with `replies`."""

    tools: list
    replies: list
    results: list  # as the model reads them; `...` is any
    states: list
    runs: list | None = None
    options: dict = field(default_factory=dict)
    turn: dict = field(default_factory=dict)


def each_called(*tools, results, state="succeeded"):
    reply = calls(*(call(each["function"]["name"]) for each in tools))
    return Scenario(list(tools), [reply], results, [state] * len(tools))


SCENARIOS = {
    "tools chain, with the server's between them": Scenario(
        [PING, tool("berth", returns={"pier": 7})],
        [call("ping"), calls(call("berth", boat="Tern"), call("echo", text="x"), call("ping")), "Pier 7."],
        results=["pong", '{"pier":7}', '{"echo":"x"}', "pong"],
        states=["succeeded"] * 4,
        runs=[["ping", {}], ["berth", {"boat": "Tern"}], ["ping", {}]],
        turn={"content": "Pier 7."},
    ),
    "invalid arguments never reach the tool": Scenario(
        [tool("signal", returns="raised", parameters=FLAG)],
        [call("signal", flag="purple"), call("signal"), call("signal", flag="red")],
        results=[..., ..., "raised"],
        states=["failed", "failed", "succeeded"],
        runs=[["signal", {"flag": "red"}]],
    ),
    "a result is text or any JSON": each_called(
        *(
            tool(f"give{index}", returns=value)
            for index, value in enumerate(["text", '{"success":false}', [1], 0, False, None, ""])
        ),
        results=["text", '{"success":false}', "[1]", "0", "false", NOTHING, NOTHING],
    ),
    "a large result is shortened": each_called(
        tool("flood", returns="x" * 2_000_000),
        results=[f'The result was too large and was shortened: "{"x" * (ERROR_CHARS - 1)}'],
    ),
    "an error fails the call, and the turn goes on": each_called(
        tool("radio", raises="The radio is off."),
        tool("shop", returns={"success": False, "error": "Shut."}),
        results=["Error: The radio is off.", "Error: Shut."],
        state="failed",
    ),
    "ten tools run by default": Scenario([PING], [call("ping")] * 10, ["pong"] * 10, ["succeeded"] * 10),
    "a schema shapes the output, after tools and a correction": Scenario(
        [PING],
        [call("ping"), '{"knots": "nine"}', '{"knots": 9}'],
        results=["pong"],
        states=["succeeded"],
        options={"response_schema": KNOTS},
        turn={"output": {"knots": 9}},
    ),
}


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_a_turn(program, model, scenario):
    model.script(*scenario.replies)
    turn = program("create", "Go", client_tools=scenario.tools, **scenario.options)
    assert (turn["status"], states(turn)) == ("done", scenario.states)
    assert scenario.turn.items() <= turn.items()
    for result, expected in zip(model.results, scenario.results, strict=True):
        assert expected in (..., result)
    assert scenario.runs in (None, program.runs)


@pytest.mark.parametrize("length", [20_000, 2_000_000])
@pytest.mark.parametrize("returned", [False, True], ids=["raised", "returned"])
def test_an_error_is_cut_at_an_eighth_of_the_result_limit(program, model, length, returned):
    error = "🙂" * 100 + "e" * length
    behaviour = {"returns": {"success": False, "error": error}} if returned else {"raises": error}
    model.script(call("wordy"))
    assert states(program("create", "Go", client_tools=[tool("wordy", **behaviour)])) == ["failed"]
    kept = f"Error: {error[:ERROR_CHARS]}"
    assert model.results[0].startswith(kept) and not model.results[0].startswith(f"{kept}e")


def test_a_later_message_brings_its_own_tools(program, model):
    model.script("Hello.", call("ping"), "Pinged.")
    first = program("create", "Go", client_tools=[tool("early")])
    program("send_message", first["conversationId"], "Ping", client_tools=[PING])
    assert texts(program, first) == ["Go", "Hello.", "Ping", "Pinged."]
    assert "early" not in model.offered and model.results == ["pong"]


def test_the_limit_on_tools_is_exact_and_leaves_the_conversation_usable(connect, model):
    program = connect(max_tool_executions=2)
    model.script(call("ping"), call("ping"), "Two.", call("ping"), calls(*[call("ping")] * 3))
    model.default = say("Too late.", gate=Gate())
    turn = program("create", "Go", client_tools=[PING])
    assert turn["content"] == "Two."
    error = refusal(program, "send_message", turn["conversationId"], "More", client_tools=[PING])
    assert (error.code, len(program.runs)) == ("max_tool_executions", 4)
    stopped = program("refresh", turn["conversationId"])
    *answered, last = states(stopped)
    assert (stopped["status"], answered) == ("stopped", ["succeeded", "succeeded", "failed"])
    assert last in ("failed", "cancelled")  # by whether it was handed over before the stop; it never ran
    model.default = "Back."
    assert program("send_message", turn["conversationId"], "Hello?")["content"] == "Back."


def answer(program, turn, **result):
    result["executionId"] = turn["pendingAction"]["executionId"]
    return program("resume_message", turn["conversationId"], result)


def test_manual_execution_resumes_with_each_result(connect, model):
    stranger, program = connect(), connect(auto_execute_tools=False)
    model.script(call("ping", zone="UTC"), call("ping"), call("ping"), "Done.")
    turn = program("create", "Go", client_tools=[PING])
    assert (turn["status"], turn["pendingAction"]["args"]) == ("client_tool_call", {"zone": "UTC"})
    assert refusal(answer, stranger, turn, success=True).code == "not_your_call"
    turn = answer(program, turn, success=True, output={"hour": 12})
    turn = answer(program, turn, output="Taken for a success.")
    turn = answer(program, turn, error="Taken for a failure.")
    assert model.results == ['{"hour":12}', "Taken for a success.", "Error: Taken for a failure."]
    assert (turn["content"], program.runs) == ("Done.", [])


def test_a_tool_with_no_implementation_is_left_to_the_caller(program, model):
    model.script(call("ask"), call("ping"), "Done.")
    turn = program("create", "Go", client_tools=[tool("ask", manual=True), PING])
    assert answer(program, turn, output="Yes.")["content"] == "Done."
    assert model.results == ["Yes.", "pong"]


def test_a_paused_turn_can_be_stopped(program, model):
    model.script(call("send_note", to="sam"))
    stopped = program("stop", program("create", "Go")["conversationId"])
    assert (stopped["status"], states(stopped)) == ("stopped", ["cancelled"])


def test_a_tool_that_needs_approval_runs_only_once_approved(program, model):
    model.script(call("leave", boat="Tern"), call("leave", boat="Skua"), "Tern has left.")
    turn = program("create", "Go", client_tools=[tool("leave", needsApproval=True)])
    assert (turn["pendingApproval"]["args"], program.runs) == ({"boat": "Tern"}, [])
    turn = program("decline", program("approve", turn), "Not that one")
    assert (turn["content"], program.runs) == ("Tern has left.", [["leave", {"boat": "Tern"}]])
    assert "Not that one" in model.results[1]
    assert refusal(program, "approve", turn).code == "nothing_pending"


def test_a_key_cannot_decide_for_staff_and_picks_the_turn_up_once_they_have(program, model, admin_user):
    model.script(call("grant_credit", amount=5), call("ping"), "Granted.")
    turn = program("create", "Credit me", client_tools=[PING])
    assert refusal(program, "approve", turn).code == "staff_only"
    assert not Entry.objects.exists()
    decide_approval(turn["pendingApproval"]["approvalId"], by=admin_user, approved=True)
    assert program("refresh", turn["conversationId"])["content"] == "Granted."


def test_tools_are_kept_for_every_paused_turn_and_the_last_hundred_failed_ones(connect, proxy, model):
    program = connect(proxy.url)
    model.script(call("send_note", to="sam"))
    paused = program("create", "Go", client_tools=[PING])
    forgotten, kept = failed_turn(program, model), failed_turn(program, model)
    for _ in range(99):  # which the proxy answers, to save time
        proxy.instead = [(201, json.dumps(kept | {"conversationId": str(uuid4())}).encode())]
        program("create", "Go")

    model.script(call("ping"), "Recovered.", call("ping"), "Sent.", call("ping"))
    assert program("retry", kept["conversationId"])["content"] == "Recovered."
    assert program("approve", paused)["content"] == "Sent."
    turn = program("retry", forgotten["conversationId"])
    assert (turn["status"], len(program.runs)) == ("client_tool_call", 2)
    assert answer(program, turn, output="By hand.")["status"] == "done"


def test_conversations_can_be_read_listed_and_deleted(program):
    history = [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}]
    older, newer = program("create", history), program("create", "C")
    assert texts(program, older) == ["A", "B"]
    page = program("list", page=2, page_size=1)
    assert (page["count"], page["results"][0]["conversationId"]) == (2, older["conversationId"])
    assert program("delete", older["conversationId"]) is None
    assert refusal(program, "get", older["conversationId"]).status == 404
    assert [each["conversationId"] for each in program("list")["results"]] == [newer["conversationId"]]


def test_lost_answers_are_asked_for_again_and_nothing_happens_twice(connect, proxy, model):
    program = connect(proxy.url)
    proxy.lose = ["conversations/", "resume/", "messages/"]
    model.script(call("ping"), "First.", "Second.")
    turn = program("create", "One", client_tools=[PING])
    program("send_message", turn["conversationId"], "Two")
    assert (proxy.lose, len(program.runs), len(model.requests)) == ([], 1, 3)
    assert (texts(program, turn), program("list")["count"]) == (["One", "First.", "Two", "Second."], 1)


def test_it_keeps_waiting_while_the_turn_is_running(connect, proxy, model):
    proxy.wait = 0.05
    model.script(say("At last.", gate=(gate := Gate())))
    with ThreadPoolExecutor(1) as thread:
        turn = thread.submit(connect(proxy.url), "create", "Go")
        wait_until(lambda: sum(path.endswith("turn/") for path in proxy.paths) > 1)
        gate.release()
        assert turn.result()["content"] == "At last."


def too_many(seconds):
    return 429, json.dumps({"code": "rate_limited", "message": "Wait.", "retryAfter": seconds}).encode()


@pytest.mark.parametrize(
    ("options", "answers", "pauses", "error"),
    [
        ({}, [(502, b"Bad gateway"), (503, b""), (504, b"")], [0.5, 1, 2], None),
        ({}, [(502, b"Bad gateway")] * 5, [0.5, 1, 2, 4], ("http", 502)),
        ({"retries": 7}, [(503, b"")] * 7, [0.5, 1, 2, 4, 8, 15, 15], None),
        ({"retries": 0}, [(503, b"")], [], ("http", 503)),
        ({}, [(500, b"Broken")], [], ("http", 500)),
        ({}, [(200, b"<html>")], [], ("http", 200)),
        ({}, [too_many(61)], [], ("rate_limited", 429)),
    ],
)
def test_temporary_failures_are_retried_after_growing_pauses_with_jitter(
    connect, proxy, options, answers, pauses, error
):
    program = connect(proxy.url, **options)
    proxy.instead = list(answers)
    if error:
        refused = refusal(program, "list")
        assert (refused.code, refused.status) == error
    else:
        assert program("list")["count"] == 0
    shares = [waited / longest for waited, longest in zip(program.pauses, pauses, strict=True)]
    assert all(0.75 <= share <= 1 for share in shares) and len(set(shares)) == len(shares)
    assert not proxy.instead


def test_it_waits_as_long_as_the_server_asks(connect, proxy):
    program = connect(proxy.url)
    proxy.instead = [too_many(7)]
    assert (program("list")["count"], program.pauses) == (0, [7])


def test_an_expired_session_is_reopened_but_a_revoked_key_is_not(program):
    conversation_id = program("create", "One")["conversationId"]
    Session.objects.update(expires_at=timezone.now())
    assert program("send_message", conversation_id, "Two")["status"] == "done"
    ApiKey.objects.update(revoked_at=timezone.now())
    error = refusal(program, "send_message", conversation_id, "Three")
    assert (error.code, error.status) == ("bad_credentials", 401)


def test_a_key_finds_its_own_inbox(connect, user):
    support = issue_key(user, "support")
    connect(key=f" {support}\n")("create", "Hello")
    assert (connect(key=support)("list")["count"], connect()("list")["count"]) == (1, 0)
    assert refusal(connect(key=support, inbox="default"), "create", "Hello").code == "bad_credentials"


def test_mistakes_get_errors_that_name_the_cause(connect, program, server, proxy):
    proxy.lose = ["sessions/"]
    errors = [
        (refusal(connect, "example.com"), "invalid_url", "https://"),
        (refusal(connect, None), "invalid_url", "https://"),
        (refusal(connect, key=None), "bad_credentials", "masheev_key"),
        (refusal(connect(key="mshk_wrong"), "list"), "bad_credentials", "wrong"),
        (refusal(connect(f"{server.url}/elsewhere/"), "list"), "http", "masheev_django.urls"),
        (refusal(connect(proxy.url, retries=0), "list"), "network", proxy.url),
        (refusal(program, "delete", "../sessions"), "invalid_request", "../sessions"),
        (refusal(program, "create", "Hi", client_tools=[tool("echo")]), "invalid_tool", "server tool"),
        (refusal(program, "create", "Hi", client_tools=[PING, PING]), "invalid_tool", "ping"),
    ]
    for error, code, cause in errors:
        assert error.code == code and cause in error.message, error
    assert program("list")["count"] == 0


def test_a_turn_and_its_message_have_their_sources(program, model):
    model.script(call("ping"), cited_answer())
    turn = program("create", "How long?", client_tools=[PING])
    assert (turn["content"], turn["sources"]) == (TEXT, [SOURCE])
    assert program("refresh", turn["conversationId"])["sources"] == [SOURCE]
    messages = program("get", turn["conversationId"])["messages"]
    assert [message.get("sources") for message in messages] == [None, [SOURCE]]
