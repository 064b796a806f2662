"""Two processes that share nothing but the database."""

from collections import Counter
from contextlib import ExitStack

import pytest

from masheev_django.models import Event
from tests.site.models import Entry
from tests.support import Gate, call, say, wait_until
from tests.support.visitor import Visitor

from .scenes import ANSWER, at_once, stop_from_elsewhere, stored, texts, through

# An anonymous address gets a twentieth of the tokens, which is room for two answers of the largest size.
LIMITS = {
    "MESSAGES_PER_MINUTE": 5,
    "VISITORS_PER_HOUR": 8,
    "TOKENS_PER_DAY": 20 * 250_000,
    "OUTPUT_TOKENS": 100_000,
}


@pytest.fixture(scope="module")
def _pair(make_server):
    with ExitStack() as stack:
        yield at_once(stack.enter_context, [make_server(MASHEEV={"LIMITS": LIMITS}) for _ in range(2)])


@pytest.fixture
def pair(_pair, model, transactional_db, watch):
    return [watch(server) for server in _pair]


def test_a_turn_can_be_followed_and_stopped_from_the_other_process(pair, model):
    stop_from_elsewhere(*pair, model)


def test_messages_sent_to_two_processes_at_once_are_answered_one_after_the_other(pair, model):
    a, b = pair
    (visitor := a.visitor()).say("Hello.")
    model.script(say(ANSWER, gate=(gate := Gate(after=1))))

    at_once(lambda server: through(server, visitor).say(server.url, wait=0), [a, b])
    gate.wait()
    assert len(model.requests) == 2
    gate.release()

    wait_until(lambda: len(texts(visitor)) == 6 and stored(visitor).status == "done")
    first, first_answer, second, second_answer = texts(visitor)[2:]
    assert ({first, second}, first_answer, second_answer) == ({a.url, b.url}, ANSWER, "OK.")


def test_one_approval_sent_to_two_processes_at_once_runs_its_tool_once(pair, model):
    a, b = pair
    model.script(call("send_note", to="staff"))
    asked = (visitor := a.visitor()).say("Tell staff.")

    turns = at_once(lambda server: through(server, visitor).decide(asked), [a, b] * 4)

    assert {turn["status"] for turn in turns} == {"done"}
    assert Entry.objects.filter(tool="send_note").count() == 1


def test_limits_hold_across_processes(pair, model):
    a, b = pair
    visitor = a.visitor()

    path = f"conversations/{visitor.post('conversations/').json()['conversationId']}/messages/"
    sent = at_once(lambda server: through(server, visitor).post(path, {"content": "Hello."}), [a, b] * 6)
    opened = at_once(lambda server: Visitor(server.url).post("sessions/", {"inboxId": "default"}), [a, b] * 6)

    assert Counter(answer.status_code for answer in sent) == {200: 5, 429: 7}
    assert Counter(answer.status_code for answer in opened) == {201: 7, 429: 5}
    assert all(int(answer.headers["Retry-After"]) > 0 for answer in (*sent, *opened) if not answer.ok)


def test_turns_in_two_processes_cannot_together_overspend_the_days_tokens(pair, model):
    a, b = pair
    model.default = say(ANSWER, gate=Gate())
    visitors = [server.visitor() for server in [a, b] * 4]

    message = {"messages": [{"role": "user", "content": "Hello."}]}
    answers = at_once(lambda visitor: visitor.post("conversations/?wait=0", message), visitors)

    # Each is refused outright, or fails when it comes to reserve its tokens, or reaches the model.
    refused = [answer.json()["code"] for answer in answers if answer.status_code == 429]
    failed = Event.objects.filter(frame__error__code="budget_spent")
    wait_until(lambda: refused.count("budget_spent") + failed.count() + len(model.requests) == len(visitors))
    assert 0 < sum(request["max_tokens"] for request in model.requests) <= 250_000
