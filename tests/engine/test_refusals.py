"""Whatever a model service refuses, the conversation goes on."""

import json
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from masheev_django import Chat, decide_approval, testing
from masheev_django.models import Approval, DailyUsage
from masheev_django.providers import Provider, ProviderError, Reply
from masheev_django.testing import scripted_model
from tests.api.client import Caller, ok, runs
from tests.support import call, fail, say

pytestmark = pytest.mark.django_db

SOON = {"Retry-After": "0.001"}
BAD = "zzbadzz"
PLACEHOLDER = "withheld, because a content filter refused it"


def refusal(message, status=400, **fields):
    return fail(status, SOON, {"error": {"message": message, **fields}})


FILTERED = refusal("The prompt triggered the content management policy.", code="content_filter")


def filtering(model, *replies):
    """Makes the service refuse any request that holds `BAD`, and answer the others with these replies."""
    replies = iter(replies)
    model.default = lambda body: FILTERED if BAD in json.dumps(body) else next(replies, "OK.")


def sent(model):
    return json.dumps(model.requests[-1])


def test_filtered_text_is_sent_once_and_then_has_a_placeholder(model, configure, settings, caplog):
    configure(MODELS={"default": {"FALLBACK": "spare"}, "spare": settings.MASHEEV["MODELS"]["default"]})
    filtering(model, "Hello, Ada.")
    chat = Chat()
    chat.send("I am Ada")
    assert chat.send(BAD).error.code == "filtered"
    assert chat.send("Sorry").content == "OK."
    assert [BAD in json.dumps(body) for body in model.requests] == [False, True, False]
    assert all(text in sent(model) for text in ("I am Ada", "Hello, Ada.", PLACEHOLDER, "Sorry"))
    assert chat.conversation.messages.filter(content=BAD).exists()
    assert "BASE_URL" not in caplog.text


def test_several_filtered_messages_in_a_row_cost_nothing_that_was_said_before(model):
    filtering(model)
    chat = Chat()
    turns = [chat.send(text) for text in ("I am Ada", f"1{BAD}", f"2{BAD}", f"3{BAD}", "Sorry")]
    assert [turn.status for turn in turns] == ["done", "error", "error", "error", "done"]
    assert sum(BAD in json.dumps(body) for body in model.requests) == 3
    assert "I am Ada" in sent(model)
    assert chat.conversation.messages.filter(role="assistant").count() == 2


def test_a_filtered_result_is_withheld_but_its_outcome_stays(model):
    filtering(model, call("echo", text=BAD))
    chat = Chat()
    assert chat.send("Echo it").error.code == "filtered"
    assert chat.send("Well?").content == "OK."
    assert model.results[0].startswith("The call succeeded.")
    assert runs() == ["echo"]


def test_a_settled_staff_request_keeps_its_outcome_when_the_news_of_it_is_filtered(model, user, staff):
    model.script(call("grant_credit", amount=5), "Waiting.", FILTERED)
    chat = Chat(user=user)
    chat.send("Credit, please")
    chat.send("Any news?")
    decide_approval(Approval.objects.get(), by=staff, approved=True)
    assert chat.refresh().error.code == "filtered"
    chat.send("And now?")
    assert model.results[0].startswith("The call succeeded.")


def test_a_pages_notes_that_the_filter_refuses_are_withheld(model):
    filtering(model)
    visitor = Caller().open(instructions=f"This page is about {BAD}.")
    assert visitor.say("One")["error"]["code"] == "filtered"
    assert visitor.say("Two")["content"] == "OK."
    before = len(model.requests)
    assert visitor.say("Three")["content"] == "OK."
    assert len(model.requests) == before + 1
    assert "Two" in sent(model)


def test_a_turns_schema_is_still_sent_when_the_notes_are_withheld(model):
    filtering(model)
    visitor = Caller().open(instructions=f"This page is about {BAD}.")
    for text in ("One", "Two"):
        visitor.say(text, responseSchema={"type": "object", "required": ["total"]})
    notes = next(str(each) for each in model.requests[-1]["messages"] if "Notes from the page" in str(each))
    assert "total" in notes and BAD not in notes


def test_an_answer_that_the_filter_stopped_is_withheld_with_its_question(model):
    model.script(say("First you take", finish="content_filter"))
    visitor = Caller().open()
    visitor.say("How is it made?")
    visitor.say("Never mind")
    assert "is it made" not in sent(model) and "First you" not in sent(model)
    assert [each["content"] for each in ok(visitor.get())["messages"]][:2] == [
        "How is it made?",
        "First you take",
    ]


@pytest.mark.parametrize("status", [400, 401, 404, 413, 429, 500])
def test_no_other_refusal_withholds_anything(model, status):
    model.default = fail(status, SOON)
    chat = Chat()
    assert chat.send("My order is 1001").status == "error"
    model.default = "OK."
    assert chat.send("Hello?").content == "OK."
    assert "My order is 1001" in sent(model)


class Thinker(Provider):
    """Signs each answer, and refuses the signatures that are listed as stale."""

    requests, stale = [], set()

    async def stream(self, request, on_text):
        self.requests.append(request)
        if self.stale & {entry.provider_data for entry in request.history}:
            raise ProviderError("rejected", "a rule that nobody knows yet")
        on_text("OK.")
        return Reply(provider_data=f"signature {len(self.requests)}")


def test_a_rejected_request_is_sent_once_more_in_plain_form_and_its_reasoning_never_again(
    configure, monkeypatch, caplog
):
    configure(MODELS={"default": {"PROVIDER": f"{__name__}.Thinker"}})
    monkeypatch.setattr(Thinker, "requests", [])
    monkeypatch.setattr(Thinker, "stale", {"signature 1"})
    chat = Chat()
    assert [chat.send(text).content for text in ("One", "Two", "Three")] == ["OK."] * 3
    assert [request.plain for request in Thinker.requests] == [False, False, True, False]
    assert [entry.provider_data for entry in Thinker.requests[-1].history if entry.provider_data] == [
        "signature 3"
    ]
    assert "without earlier reasoning" in caplog.text


def test_a_request_that_is_rejected_in_plain_form_too_ends_the_turn(model):
    model.default = fail(400)
    assert Chat().send("Hello").error.code == "model_refused"
    assert len(model.requests) == 2


def test_a_tool_that_the_service_refuses_takes_no_other_down(model, caplog):
    def answer(body):
        if "send_note" in model.offered:
            return refusal("Invalid schema for function 'send_note': no.")
        return "Done." if model.results else call("echo", text="a")

    model.default = answer
    assert Chat().send("Echo a").content == "Done."
    assert runs() == ["echo"]
    assert "without the tool send_note" in caplog.text


def windowed(model, window, wording):
    """Makes the service refuse a request whose input and output, at four bytes a token, pass its window."""

    def answer(body):
        tokens = len(json.dumps(body)) // 4 + body["max_tokens"]
        return refusal(wording.format(window=window, tokens=tokens)) if tokens > window else "OK."

    model.default = answer


STATED = "This model's maximum context length is {window} tokens. However, you requested {tokens} tokens."
UNSTATED = "The request is over the context limit."


@pytest.mark.parametrize("wording", [STATED, UNSTATED])
@pytest.mark.parametrize("text", ["hi", "word " * 3000])
def test_a_model_with_a_small_window_answers(model, wording, text, caplog):
    windowed(model, 4096, wording)
    assert Chat().send(text).content == "OK."
    assert model.requests[-1]["messages"][-1]["content"].startswith(text[:500])
    assert "set CONTEXT_TOKENS" in caplog.text


def test_a_window_that_the_service_states_is_remembered(model):
    windowed(model, 4096, STATED)
    assert [Chat().send("hi").content for _ in range(3)] == ["OK."] * 3
    assert len(model.requests) == 4


def test_a_smaller_fallback_does_not_shorten_the_usual_models_memory(model, configure, settings):
    small = settings.MASHEEV["MODELS"]["default"] | {"CONTEXT_TOKENS": 4096}
    configure(MODELS={"default": {"FALLBACK": "small"}, "small": small})
    chat = Chat()
    for text in ("My code is K9", *["word " * 1000] * 3):
        chat.send(text)
    model.script(fail(401))
    chat.send("Still there?")
    assert "K9" not in sent(model)
    chat.send("What is my code?")
    assert "K9" in sent(model)


def test_the_log_says_when_tools_and_instructions_alone_are_over_the_room(model, configure, caplog):
    configure(MODELS={"default": {"CONTEXT_TOKENS": 4096}}, INSTRUCTIONS=lambda ctx: "word " * 3000)
    Chat().send("hi")
    assert "and room for 3072" in caplog.text


def test_a_typed_answer_that_the_filter_stopped_is_not_corrected(model):
    model.script(say('{"total": 4', finish="content_filter"))
    turn = Chat().send("40 + 2?", response_schema={"type": "object"})
    assert (turn.error.code, turn.output, len(model.requests)) == ("filtered", None, 1)


def test_a_servers_dialect_is_learned_once_outside_a_server_too(model):
    unknown = refusal("Unrecognized request argument supplied: stream_options")
    model.default = lambda body: unknown if "stream_options" in body else "OK."
    assert [Chat().send("hi").content for _ in range(3)] == ["OK."] * 3
    assert len(model.requests) == 4


def test_each_alias_has_its_own_room(model, configure, settings):
    small = settings.MASHEEV["MODELS"]["default"] | {"CONTEXT_TOKENS": 4096}
    configure(MODELS={"default": {"OUTPUT_TOKENS": 30_000, "FALLBACK": "small"}, "small": small})
    windowed(model, 4096, STATED)
    model.script(fail(401))
    assert Chat().send("word " * 3000).content == "OK."
    assert [body["max_tokens"] for body in model.requests] == [30_000, 1024]
    assert DailyUsage.objects.get(input_tokens__gt=0).model == "small"


def test_an_alias_may_have_more_room_than_the_limits_give(model, configure):
    configure(LIMITS={"CONTEXT_TOKENS": 2000}, MODELS={"default": {"CONTEXT_TOKENS": 100_000}})
    Chat().send("word " * 3000)
    assert model.requests[-1]["messages"][-1]["content"].count("word") == 3000


def test_reasoning_has_room_by_default_and_the_log_says_when_it_had_not(model, configure, caplog):
    model.default = lambda body: "OK." if body["max_tokens"] > 12_000 else say(finish="length")
    assert Chat().send("Think hard").content == "OK."
    configure(MODELS={"default": {"OUTPUT_TOKENS": 500}})
    assert Chat().send("Think hard").error.code == "empty_answer"
    assert "reasoning reached the limit of 500 tokens. Raise OUTPUT_TOKENS" in caplog.text


def test_an_emoji_that_is_split_between_chunks_arrives_whole(model):
    model.script(say(["hi \ud83d", "\ude00", " and \ud83d", " half"], delay=0.06))
    assert Chat().send("Hello").content == "hi 😀 and \ufffd half"


def test_a_scripted_rejection_takes_a_second_step():
    with scripted_model(ProviderError("rejected", "no"), testing.call("echo", text="a"), "Done.") as model:
        assert Chat().send("Hello").content == "Done."
    assert [request.plain for request in model.requests] == [False, True, False]


REFUSALS = {
    **{status: fail(status, SOON) for status in (400, 401, 403, 404, 413, 422, 429, 500, 503)},
    "filter": FILTERED,
    "too long": refusal(UNSTATED),
    "a tool": refusal("Invalid schema for function 'echo': no."),
    "cut": say("Half an", cut=True),
    "stopped by the filter": say("Half an", finish="content_filter"),
    "stopped at once": say(finish="content_filter"),
    "empty": say(),
    "all reasoning": say(finish="length"),
}
PLANS = {
    "answer": [],
    "call": [call("echo", text="a")],
    "two rounds": [call("echo", text="a"), call("broken", politely=True)],
    "pause": [call("send_note", to="Ada")],
    "bad call": [call("echo", text=BAD)],
    "bad answer": [say(BAD)],
    "bad paused call": [call("send_note", to=BAD)],
}
turns = st.fixed_dictionaries(
    {
        "text": st.sampled_from(["Hello", BAD, "word " * 3000]),
        "plan": st.sampled_from(list(PLANS)),
        "approve": st.booleans(),
        # From this request of the turn on, the service refuses in this way, so many times.
        "refusal": st.none()
        | st.tuples(st.integers(0, 2), st.sampled_from(list(REFUSALS)), st.sampled_from([1, 2, 99])),
    }
)
lasting_rules = st.sets(st.sampled_from(["filter", "window", "no user after a result", "no send_note"]))


def breach(rules, body):
    roles = " ".join(message["role"] for message in body["messages"])
    text = json.dumps(body)
    if "filter" in rules and BAD in text:
        return FILTERED
    if "window" in rules and len(text) // 4 + body["max_tokens"] > 4096:
        return refusal(UNSTATED)
    if "no user after a result" in rules and "tool user" in roles:
        return refusal("A rule that nobody knows yet.")
    if "no send_note" in rules and "send_note" in json.dumps(body.get("tools")):
        return refusal("Invalid schema for function 'send_note': no.")
    return None


@settings(
    max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(lasting_rules, st.lists(turns, min_size=1, max_size=4))
def test_after_any_refusal_at_any_point_the_next_message_is_answered(model, monkeypatch, rules, turns):
    monkeypatch.setattr("masheev_django.engine.completion.retries._FIRST_BACKOFF_SECONDS", 0)

    def play(text, plan="answer", approve=False, refusal=None):
        start, name, times = refusal or (0, None, 0)
        numbers, replies = count(), iter(PLANS[plan])

        def answer(body):
            if start <= next(numbers) < start + times:
                return REFUSALS[name]
            return breach(rules, body) or next(replies, "OK.")

        model.default = answer
        turn = chat.send(text)
        return chat.approve() if turn.pending_approval and approve else turn

    chat = Chat()
    for turn in (*turns, {"text": "Thanks"}):
        if play(**turn).status == "error":
            answered = play("Are you there?")
            assert (answered.content, answered.error) == ("OK.", None)
            assert "Are you there?" in sent(model)
            # Each call that is still in the window says truly whether it succeeded.
            calls = list(chat.conversation.calls.filter(position__gte=chat.conversation.window_start))
            assert len(model.results) == len(calls)
            for result, made in zip(model.results, calls, strict=True):
                failed = result.startswith(("Error", "The call failed", "The call was"))
                assert failed == (made.state != "succeeded"), result
