from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from masheev_django import Chat, MasheevError, desk, engine
from masheev_django.models import Approval, Conversation, Inbox, InboxTool, Message, ToolCall
from masheev_django.testing import call, scripted_model
from tests.admin.pages import url
from tests.api.client import PICK, Caller, ok, runs
from tests.site.models import Release
from tests.support import call as served_call

pytestmark = pytest.mark.django_db


def row(visitor):
    return Conversation.objects.get(pk=visitor.conversation_id)


def queue():
    return [str(conversation.pk) for conversation in desk.waiting()]


def refused(act, *args, **kwargs):
    with pytest.raises(MasheevError) as caught:
        act(*args, **kwargs)
    return caught.value.code


def test_a_follow_up_joins_the_queue_behind_those_who_waited_longer(asking, sam):
    first, second = asking(), asking()
    first.say("Anyone?")
    assert queue() == [first.conversation_id, second.conversation_id]
    desk.take_over(row(first), by=sam)
    assert len(queue()) == 2
    desk.reply(row(first), by=sam, text="Here I am.")
    assert queue() == [second.conversation_id]
    first.say("It still leaks.")
    assert queue() == [second.conversation_id, first.conversation_id]


def test_a_new_message_reopens(asking, sam):
    visitor = asking()
    desk.resolve(row(visitor), by=sam)
    assert queue() == [] and row(visitor).resolved_at
    visitor.say("One more thing.")
    assert queue() == [visitor.conversation_id] and not row(visitor).resolved_at
    assert [event.kind for event in row(visitor).desk_events.all()] == ["asked", "resolved", "reopened"]


def test_a_visitor_can_go_back_to_the_assistant_after_staff_have_replied(asking, sam):
    visitor = asking()
    desk.reply(row(visitor), by=sam, text="Here I am.")
    visitor.say("Hello?")
    visitor.post("handoff", {"requested": False})
    with scripted_model("I am back."):
        assert visitor.say("Hello?")["content"] == "I am back."
    assert queue() == []


@pytest.mark.parametrize("act", [desk.resolve, desk.hand_back])
def test_nobody_closes_a_conversation_over_a_message_that_they_have_not_seen(asking, sam, act):
    visitor = asking()
    seen = row(visitor).desk_version
    visitor.say("Do NOT refund.")
    assert refused(act, row(visitor), by=sam, seen=seen) == "changed_meanwhile"
    assert queue() == [visitor.conversation_id]
    act(row(visitor), by=sam, seen=row(visitor).desk_version)
    assert queue() == []


def test_two_staff_do_not_undo_each_other(asking, sam, kim):
    visitor = asking()
    seen = row(visitor).desk_version
    visitor.say("Anyone?")
    desk.take_over(row(visitor), by=sam, seen=seen)
    assert refused(desk.take_over, row(visitor), by=kim, seen=seen) == "changed_meanwhile"
    assert refused(desk.assign, row(visitor), by=kim, to=None, seen=seen) == "changed_meanwhile"
    desk.reply(row(visitor), by=kim, text="Hello from Kim.", seen=seen)
    assert row(visitor).assignee == sam
    desk.hand_back(row(visitor), by=sam)
    assert refused(desk.reply, row(visitor), by=kim, text="And", seen=seen) == "changed_meanwhile"
    desk.assign(row(visitor), by=sam, to=kim)
    assert (row(visitor).assignee, row(visitor).handoff) == (kim, "none")


def test_a_reply_or_note_that_is_sent_twice_is_stored_once(asking, sam):
    visitor = asking()
    for text in ("One.", "One.", "Two."):
        desk.reply(visitor.conversation_id, by=sam, text=text, key="k")
        desk.note(visitor.conversation_id, by=sam, text=text, key="k")
    assert [message.content for message in Message.objects.filter(role="staff")] == ["One.", "Two."]
    assert [note.text for note in row(visitor).notes.all()] == ["One.", "Two."]


def test_the_first_request_and_the_first_reply_keep_their_times(asking, sam):
    visitor = asking()
    asked = row(visitor).person_asked_at
    first = desk.reply(row(visitor), by=sam, text="One.")
    desk.hand_back(row(visitor), by=sam)
    visitor.post("handoff")
    desk.reply(row(visitor), by=sam, text="Two.")
    assert (row(visitor).person_asked_at, row(visitor).person_replied_at) == (asked, first.created_at)


def test_a_trial_is_in_no_queue_and_says_that_nobody_comes(admin_client, mailoutbox):
    Inbox.objects.update(handoff_allowed=True, notify_emails=["team@shop.example"])
    with scripted_model(call("ask_for_a_person"), "Nobody will.") as model:
        page = admin_client.post(url("inbox_try", Inbox.objects.get().pk), {"content": "A person!"}).url
        admin_client.post(page, {"content": "Hello?"})
    assert "no person will come" in model.results[0]
    assert Conversation.objects.get().handoff == "requested"
    assert queue() == [] and not mailoutbox


@pytest.fixture
def interrupted():
    visitor = Caller().open(tools=[PICK])
    with scripted_model(call("pick")):
        turn = visitor.say("Pick one.")
        visitor.post("stop")
    return visitor, turn


def test_an_unknown_outcome_waits_until_it_is_checked(interrupted, sam):
    visitor, _ = interrupted
    desk.resolve(row(visitor), by=sam)
    assert queue() == [visitor.conversation_id]
    desk.mark_checked(ToolCall.objects.get(), by=sam)
    assert queue() == [] and ToolCall.objects.get().checked_by_name == "sam"


def test_a_late_result_corrects_an_unknown_outcome(interrupted):
    visitor, turn = interrupted
    ok(visitor.answer(turn, "Monday"))
    assert queue() == [] and not row(visitor).has_unknown
    assert [event["state"] for event in visitor.events("action:done")] == ["unknown", "succeeded"]
    assert [tool["state"] for tool in ok(visitor.get())["tools"]] == ["succeeded"]


def test_a_visitors_card_outlasts_a_reply(sam):
    visitor = Caller().open()
    with scripted_model(call("send_note", to="Ann")):
        turn = visitor.say("Tell Ann.")
        desk.reply(row(visitor), by=sam, text="Go ahead.")
        visitor.say("Will do.")
        ok(visitor.decide(turn))
    assert runs() == ["send_note"] and Approval.objects.get().outcome == "succeeded"


def test_a_call_that_runs_outlasts_a_reply(sam):
    chat = Chat(tools=[PICK])
    with scripted_model(call("pick"), "Monday it is.") as model:
        chat.send("Pick one.")
        desk.reply(chat.conversation, by=sam, text="Take your time.")
        chat.resume("Monday")
        desk.hand_back(chat.conversation, by=sam)
        chat.send("Well?")
    assert ToolCall.objects.get().state == "succeeded"
    assert "Monday" in model.requests[-1].history[-2].text


def test_an_approved_call_that_runs_outlasts_a_reply(server, model, user, sam):
    InboxTool.objects.create(inbox=Inbox.objects.get(), name="slow", approval="staff")
    model.script(served_call("slow"))
    visitor = server.visitor(user)
    visitor.say("Refund me.")
    engine.decide_as_staff(Approval.objects.get().pk, sam, True)
    with visitor.socket() as socket:
        socket.until("action:progress", message="Waiting")
        engine.reply_as_staff(row(visitor).pk, sam, "It is on its way.")
        Release.objects.create(key="")
        assert socket.until("action:done")["state"] == "succeeded"
    assert Approval.objects.get().outcome == "succeeded"
    assert runs() == ["slow"] and queue() == [] and len(model.requests) == 1


def test_a_late_result_reaches_the_approval_and_the_model_after_a_handoff(sam):
    chat = Chat(tools=[PICK | {"needsApproval": True}])
    with scripted_model(call("pick"), "Monday it is.") as model:
        chat.send("Pick one.")
        chat.approve()
        desk.take_over(chat.conversation, by=sam)
        with time_machine.travel(timezone.now() + timedelta(minutes=5)):
            engine.tick(chat.conversation_id)
            assert Approval.objects.get().outcome == "unknown"
            chat.resume("Monday")
            desk.hand_back(chat.conversation, by=sam)
            chat.send("Well?")
    assert Approval.objects.get().outcome == "succeeded" and "Monday" in model.results[0]


def test_a_handoffs_summary_does_not_stand_beside_a_later_takeover(sam):
    Inbox.objects.update(handoff_allowed=True)
    visitor = Caller().open()
    with scripted_model(call("ask_for_a_person", reason="A leak", summary="It leaks."), "One moment."):
        visitor.say("A person, please.")
    desk.hand_back(row(visitor), by=sam)
    desk.take_over(row(visitor), by=sam)
    assert (row(visitor).handoff_reason, row(visitor).handoff_summary) == ("", "")
