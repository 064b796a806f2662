"""Retries and the fallback, against the scripted server."""

import time

import pytest

from masheev_django import Chat
from tests.api.client import Caller, ok, runs
from tests.support import Gate, call, fail, say

pytestmark = pytest.mark.django_db

SOON = {"Retry-After": "0.01"}


@pytest.mark.parametrize("fault", [fail(429, SOON), fail(503, SOON), say("Half an", cut=True)])
def test_a_passing_fault_is_retried_without_doubled_text(model, fault):
    model.script(fault, "The answer.")
    visitor = Caller().open()
    assert visitor.say("hi")["content"] == "The answer."
    assert [each["content"] for each in ok(visitor.get())["messages"]] == ["hi", "The answer."]


def test_a_stall_is_retried(model, configure):
    configure(MODELS={"default": {"TIMEOUT": 1}})
    model.script(say("Half an answer", gate=Gate(after=1)), "The answer.")
    assert Chat().send("hi").content == "The answer."


def test_retry_after_is_honoured(model):
    asked = []
    model.script(
        *[
            lambda body, reply=reply: asked.append(time.monotonic()) or reply
            for reply in (fail(429, {"Retry-After": "1"}), "Hi.")
        ]
    )
    Chat().send("hi")
    assert asked[1] - asked[0] >= 1


def test_the_fallback_answers_when_retries_run_out(model, configure, settings):
    spare = settings.MASHEEV["MODELS"]["default"] | {"MODEL": "spare", "FALLBACK": "default"}
    configure(MODELS={"default": {"RETRIES": 1, "FALLBACK": "spare"}, "spare": spare})
    model.script(fail(500, SOON), fail(500, SOON), "From the spare.")
    assert Chat().send("hi").content == "From the spare."
    assert [request["model"] for request in model.requests] == ["scripted", "scripted", "spare"]
    model.default = fail(401)
    assert Chat().send("hi").status == "error"


def test_a_failed_turn_keeps_its_calls_and_can_be_tried_again(model, configure):
    configure(MODELS={"default": {"RETRIES": 0}})
    model.script(call("echo", text="a"), say("Half an", cut=True), "The answer.")
    visitor = Caller().open()
    failed = visitor.say("go")
    assert (failed["status"], failed["tools"][0]["state"]) == ("error", "succeeded")
    assert ok(visitor.get())["messages"][-1]["state"] == "incomplete"
    assert ok(visitor.post("retry"))["content"] == "The answer."
    assert [each["content"] for each in ok(visitor.get())["messages"]] == ["go", "The answer."]
    assert runs() == ["echo"]


def test_a_wrong_key_is_not_retried_and_its_details_stay_in_the_log(model, caplog):
    model.script(fail(401))
    turn = Chat().send("hi")
    assert (turn.error.code, len(model.requests)) == ("model_not_configured", 1)
    assert "provider detail" not in str(turn)
    assert "provider detail" in caplog.text


def test_a_missing_model_says_what_to_add(settings, caplog):
    settings.MASHEEV = {}
    assert Chat().send("hi").error.code == "model_not_configured"
    assert "MASHEEV['MODELS']" in caplog.text


@pytest.mark.parametrize("arguments", ['{"text": "Dear', '{"text": "Dear"}', ""])
def test_a_call_cut_off_by_the_token_limit_does_not_run(model, arguments):
    model.script(say(calls=[("echo", arguments)], finish="length"), "Sorry.")
    assert Chat().send("write").status == "done"
    assert runs() == []
    assert "cut off" in model.results[0]
