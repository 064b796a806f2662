"""`masheev_try_model`. No test here may use the database, so neither can the command."""

import re
import socket
from contextlib import ExitStack
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from tests.support.model_server import ModelServer, call, fail, say

from .anthropic import Anthropic, OlderAnthropic
from .bedrock import ClaudeOnBedrock
from .gemini import Gemini
from .openai import OpenAI
from .stand_in import rule

LOOK_UP = call("look_up_order", order_id=1042)
GOOD = ["Hello.", LOOK_UP, "It is KX7351.", "Cheerio!", '{"tracking_code": "KX7351"}']


@pytest.fixture
def start(settings):
    def start(vendor, *replies, **changes):
        server = stack.enter_context(vendor())
        server.script(*replies)
        settings.MASHEEV = {"MODELS": {"default": server.settings | {"RETRIES": 0} | changes}}
        return server

    with ExitStack() as stack:
        yield start


def printed(*arguments):
    call_command("masheev_try_model", *arguments, stdout=(output := StringIO()))
    return output.getvalue()


def failure(*arguments):
    with pytest.raises(CommandError) as caught:
        call_command("masheev_try_model", *arguments, stdout=(output := StringIO()))
    assert caught.value.returncode == 1
    return f"{output.getvalue()}{caught.value}"


@pytest.mark.parametrize("vendor", [OpenAI, Anthropic, OlderAnthropic, Gemini, ClaudeOnBedrock])
def test_each_step_is_printed_with_its_time_and_tokens(start, vendor):
    server = start(vendor, *GOOD)
    output = printed()
    steps = re.findall(r"^ok +(\D+?) +\d+\.\d s +\d+ in, 5 out", output, re.MULTILINE)
    assert steps == ["answer", "tool call", "tool result", "changed instructions", "typed answer"]
    assert output.endswith("'default' works.\n")
    assert "note:" not in output
    assert "KX7351" in str(server.requests[2])
    assert "echo" not in str(server.requests)


@pytest.mark.parametrize("vendor", [Anthropic, Gemini])
def test_a_wrong_key_is_named_and_not_printed(start, vendor):
    class Echoes(vendor):
        def error_body(self, message, status):
            return super().error_body(f"{message} You sent sk-wrong-0123456789.", status)

    start(Echoes, API_KEY="sk-wrong-0123456789")
    output = failure()
    assert re.search(r"FAILED  answer\ncredentials: .*You sent \[hidden\].*\nFix: Check API_KEY", output)


def test_a_key_from_the_environment_is_not_printed_either(start, settings, monkeypatch):
    server = start(Gemini, fail(403, error={"error": {"message": f"Key {Gemini.key} is suspended."}}))
    monkeypatch.setenv("GOOGLE_API_KEY", server.key)
    model = {"PROVIDER": "pydantic-ai", "MODEL": server.settings["MODEL"]}
    settings.MASHEEV = {"MODELS": {"default": model | {"OPTIONS": {"provider": {"base_url": server.origin}}}}}
    assert "Key [hidden] is suspended." in failure()


@pytest.mark.parametrize(
    ("vendor", "name"),
    [(Anthropic, "clawed"), (Gemini, "google:jiminy"), (ClaudeOnBedrock, "bedrock:pebble")],
)
def test_an_unknown_model_points_at_the_name(start, vendor, name):
    start(vendor, MODEL=name)
    assert re.search("Fix: Check (that )?MODEL", failure())


def test_a_server_that_is_down_is_not_hidden_by_the_fallback(start, settings):
    spare = start(Anthropic, *GOOD)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        down = {
            "BASE_URL": f"http://127.0.0.1:{unanswered.getsockname()[1]}",
            "RETRIES": 0,
            "FALLBACK": "spare",
        }
        settings.MASHEEV = {"MODELS": {"default": spare.settings | down, "spare": spare.settings}}
        assert "Fix: Check that the server is running" in failure()
    assert not spare.requests
    assert printed("spare").endswith("'spare' works.\n")


def test_a_wrong_path_points_at_base_url(start, settings):
    server = start(Anthropic)
    settings.MASHEEV = {"MODELS": {"default": server.settings | {"BASE_URL": f"{server.origin}/v1"}}}
    assert "Fix: Check BASE_URL" in failure()


@pytest.mark.parametrize(
    ("replies", "step", "words"),
    [
        (
            ["Hi.", "I cannot \x1b[2J look."],
            "tool call",
            r"called no tool, and said 'I cannot \x1b[2J look.'",
        ),
        (["Hi.", '<tool_call>{"name": "x"}</tool_call>'], "tool call", "wrote a tool call as text"),
        (["Hi.", say(calls=[("look_up_order", '{"order')])], "tool call", "not look_up_order for order 1042"),
        (["Hi.", fail(400), fail(400)], "tool call", "Fix: Use a model that can call tools"),
        (["Hi.", LOOK_UP, "No idea."], "tool result", "lacks the code KX7351"),
        (["Hi.", *[LOOK_UP] * 4], "tool result", "keeps calling the tool"),
        ([*GOOD[:4], "Sure!", "[]"], "typed answer", "'[]' does not match the schema"),
        ([say(finish="length")], "answer", "Fix: Raise OUTPUT_TOKENS"),
        ([say(finish="content_filter")], "answer", "content filter"),
    ],
)
def test_a_model_that_falls_short_fails_at_that_step(start, replies, step, words):
    start(ModelServer, *replies)
    output = failure()
    assert f"FAILED  {step}\n" in output
    assert words in output


def test_overlooked_instructions_and_fenced_json_are_no_failure(start):
    start(ModelServer, *GOOD[:3], "Bye.", f"```json\n{GOOD[4]}\n```")
    assert "accepted but not followed: 'Bye.'" in printed()


@pytest.mark.parametrize("window", [4096, 100])
def test_a_small_window_is_fitted_with_advice_or_named_as_the_cause(start, window):
    class Small(Anthropic):
        @rule("this test")
        def fits(self, exchange):
            read, written = len(str(exchange.body)) // 4 + 100, exchange.body["max_tokens"]
            if read + written > window:
                yield f"input length and `max_tokens` exceed context limit: {read} + {written} > {window}"

    start(Small, *GOOD)
    if window > 100:
        assert printed().count("CONTEXT_TOKENS") == 1
    else:
        assert "Give it a larger window" in failure()


def test_it_says_when_only_the_plain_form_is_accepted(start):
    class NoCache(Anthropic):
        @rule("this test")
        def no_marks(self, exchange):
            if "cache_control" in str(exchange.body):
                yield "cache_control: Extra inputs are not permitted"

    start(NoCache, *GOOD)
    output = printed()
    assert "Extra inputs are not permitted" in output
    assert "only in the plain form" in output


@pytest.mark.parametrize(
    ("models", "words"),
    [
        ({"main": {"PROVIDER": "local"}}, "no alias 'default'. There are: main."),
        ({}, "It is empty"),
        ({"default": {"PROVIDER": "anthropic", "MODEL": "m"}}, "API_KEY is missing"),
        ({"default": {"PROVIDER": "anthropic", "MODLE": "m"}}, "unknown key 'MODLE'"),
        ({"default": {"PROVIDER": "pydantic-ai", "MODEL": "nobody:m"}}, "cannot use MODEL 'nobody:m'"),
    ],
)
def test_a_fault_in_the_settings_is_named(settings, models, words):
    settings.MASHEEV = {"MODELS": models}
    assert words in failure()
