"""Retries, the fallback and the budget, against the scripted server."""

import time

import pytest

from masheev_django import Chat
from masheev_django.engine.limits import budget
from masheev_django.models import DailyUsage, Inbox
from tests.api.client import Caller, ok, refusal, runs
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


def test_usage_is_settled_against_the_budget(model, inbox):
    inbox.tokens_per_day = 100_000
    inbox.save()
    model.script(say(calls=[("echo", {"text": "a"})], usage=(100, 20)), say("Hi.", usage=(200, 30)))
    Chat().send("hi")
    assert budget.tokens_left(inbox) == 100_000 - 350
    used = DailyUsage.objects.get(model="default")
    assert (used.input_tokens, used.output_tokens) == (300, 50)


def test_a_visitor_gets_a_twentieth_of_the_day(model, user, other_user):
    Inbox.objects.update(tokens_per_day=200_000)
    model.default = say("Hi.", usage=(9_900, 0))
    spender = Caller(user).open()
    assert spender.say("one")["status"] == "done"
    refused = spender.try_say("two")
    assert refusal(refused) == (429, "budget_spent")
    assert 0 < int(refused["Retry-After"]) <= 86_401
    assert len(model.requests) == 1
    assert Caller(other_user).open().say("one")["status"] == "done"


def test_anonymous_visitors_share_their_address_and_half_of_the_day(model, user):
    Inbox.objects.update(tokens_per_day=200_000)
    model.default = say("Hi.", usage=(10_000, 0))

    def status(address, who=None):
        return Caller(who, REMOTE_ADDR=address).open().try_say("hi").status_code

    assert [status("2001:db8::1"), status("2001:db8::2")] == [200, 429]
    assert [status(f"192.0.2.{number}") for number in range(10)] == [200] * 9 + [429]
    assert status("192.0.2.1", user) == 200


def test_a_small_budget_shortens_the_answer_instead_of_refusing_it(model, user):
    Inbox.objects.update(tokens_per_day=60_000)
    assert Caller(user).open().say("hi")["status"] == "done"
    [request] = model.requests
    assert 256 <= request.get("max_tokens", request.get("max_completion_tokens")) < 3000


def test_a_turn_that_spends_the_budget_half_way_ends_with_an_error(model, user):
    Inbox.objects.update(tokens_per_day=200_000)
    model.script(say(calls=[("echo", {"text": "a"})], usage=(9_900, 0)))
    turn = Caller(user).open().say("go")
    assert (turn["error"]["code"], turn["tools"][0]["state"]) == ("budget_spent", "succeeded")
