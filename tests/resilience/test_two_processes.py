"""Two processes that share nothing but the database."""

from collections import Counter
from contextlib import ExitStack

import pytest

from masheev_django.models import Inbox
from tests.site.models import Entry
from tests.support import Gate, call, say, wait_until
from tests.support.visitor import Visitor

from .scenes import ANSWER, at_once, outcome, stop_from_elsewhere, stored, texts, through

LIMITS = {"MESSAGES_PER_MINUTE": 5, "VISITORS_PER_HOUR": 8}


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


def test_turns_in_two_processes_wait_for_each_other_and_cannot_overspend(pair, model):
    a, b = pair
    Inbox.objects.update(tokens_per_day=30_000)
    model.default = say(ANSWER, gate=(gate := Gate()))
    visitors = [server.visitor() for server in [a, b] * 4]

    at_once(lambda visitor: visitor.say("Hello.", wait=0), visitors)

    wait_until(lambda: len(model.requests) >= 2)
    assert sum(request["max_tokens"] for request in model.requests) <= 30_000
    gate.release()
    assert {turn["status"] for turn in at_once(outcome, visitors)} == {"done"}
