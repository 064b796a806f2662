"""What is stored and read for a page that returns large cards."""

import json
import pickle

import pytest

from masheev_django.admin.shared.transcript import Transcript
from masheev_django.engine.base.hub import Commit, hub
from masheev_django.engine.state.stored_frames import PAGE_BYTES
from masheev_django.models import Conversation, Event, Message, ToolCall
from masheev_django.testing import call, scripted_model
from tests.api.client import PICK, Caller, ok, refusal

pytestmark = pytest.mark.usefixtures("db")

CARD_BYTES = 200_000


def card(number):
    return {"card": {"title": str(number), "subtitle": "x" * CARD_BYTES}}


def result(number):
    return {"success": True, "data": f"Card {number}.", "components": card(number)}


def return_cards(visitor, count):
    """Runs one turn, and returns each answer that the page was given."""
    with scripted_model(*[call("pick")] * count, "Done."):
        turns = [visitor.say("Show me.")]
        for number in range(count):
            turns.append(ok(visitor.answer(turns[-1], result(number))))
    assert turns[-1]["status"] == "done"
    return turns


def pages(visitor):
    after = 0
    while events := ok(visitor.get(f"events/?after={after}"))["events"]:
        yield events
        after = events[-1]["seq"]


@pytest.fixture
def visitor():
    return Caller().open(tools=[PICK])


def test_each_card_is_in_one_stored_event_and_still_in_every_later_turn_frame(visitor):
    answers = return_cards(visitor, 6)

    assert sum(len(json.dumps(event.frame)) for event in Event.objects.all()) < 6.2 * CARD_BYTES
    frames = [frame for page in pages(visitor) for frame in page if frame["type"] == "turn"]
    assert [frame["tools"] for frame in frames] == [answer["tools"] for answer in answers]
    assert [tool["components"] for tool in frames[-1]["tools"]] == [card(number) for number in range(6)]


def test_a_page_of_events_ends_with_the_frame_that_fills_it(visitor):
    return_cards(visitor, 6)

    read = list(pages(visitor))

    assert max(len(json.dumps(page[:-1], separators=",:")) for page in read) < PAGE_BYTES
    assert [frame["seq"] for page in read for frame in page] == list(range(1, Event.objects.count() + 1))


def test_a_transcript_has_the_latest_messages_and_says_if_there_are_earlier_ones(visitor):
    with scripted_model("Hello."):
        visitor.say("Hi.")
    assert "hasEarlier" not in ok(visitor.get())
    conversation = Conversation.objects.get()
    Message.objects.bulk_create(
        Message(conversation=conversation, position=number, role="user", content=f"{number:<10000}")
        for number in range(2, 500)
    )

    read = ok(visitor.get())

    assert read["hasEarlier"]
    assert [int(message["content"]) for message in read["messages"]] == list(range(89, 500))


def test_staff_read_a_page_of_large_cards_without_keeping_them(visitor, rf):
    return_cards(visitor, 6)

    page = Transcript(rf.get("/"), Conversation.objects.get())

    calls = [shown for entry in page.entries for shown in entry.calls]
    assert [dict(shown.results)["Result"] for shown in calls] == [f"Card {number}." for number in range(6)]
    assert len(pickle.dumps(calls)) < CARD_BYTES


def test_a_transcript_lists_every_call_and_has_the_latest_cards(visitor):
    for _ in range(3):
        return_cards(visitor, 8)

    tools = ok(visitor.get())["tools"]

    assert [tool["id"] for tool in tools] == [str(each.pk) for each in ToolCall.objects.all()]
    assert ["components" in tool for tool in tools] == [False] * 4 + [True] * 20
    assert {tool["state"] for tool in tools} == {"succeeded"}


async def test_a_listener_that_takes_nothing_is_sent_to_the_database_and_keeps_little():
    conversation = Conversation()
    with hub.listen(conversation.pk) as listener:
        listener.stale = False
        for number in range(10):
            hub.publish(Commit(conversation, [Event(frame=card(number))], [], False, None, None))
        assert (listener.stale, len(listener.commits)) == (True, 2)


def test_past_a_visitors_share_a_result_keeps_only_its_outcome_and_start(visitor, configure, caplog):
    configure(LIMITS={"RESULT_BYTES_PER_HOUR": CARD_BYTES * 3 // 2})

    turns = return_cards(visitor, 4)

    assert [(tool["state"], "components" in tool) for tool in turns[-1]["tools"]] == [
        *[("succeeded", True)] * 2,
        *[("succeeded", False)] * 2,
    ]
    told = ToolCall.objects.last().result["data"]
    assert "nothing was shown" in told and told.endswith("Card 3.")
    assert caplog.text.count("RESULT_BYTES_PER_HOUR") == 1
    assert ok(visitor.answer(turns[3], result(3)))["status"] == "done"
    assert refusal(visitor.answer(turns[3], result(4))) == (409, "already_answered")
    assert "components" in return_cards(Caller().open(tools=[PICK]), 1)[-1]["tools"][0]


def test_guests_at_one_address_share_a_bound_that_one_of_them_cannot_use_up(configure, user):
    configure(LIMITS={"RESULT_BYTES_PER_HOUR": CARD_BYTES // 5})

    def kept(count=1, user=None, address="192.0.2.1"):
        turns = return_cards(Caller(user, REMOTE_ADDR=address).open(tools=[PICK]), count)
        return ["components" in tool for tool in turns[-1]["tools"]]

    assert kept(3) == [True, False, False]
    assert [kept(), kept()] == [[True], [False]]
    assert kept(user=user) == kept(address="192.0.2.2") == [True]
