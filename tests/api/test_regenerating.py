from decimal import Decimal
from uuid import uuid4

import pytest

from masheev_django import ToolError, decide_approval, tool
from masheev_django.models import Approval, Conversation, Inbox
from masheev_django.testing import call, scripted_model
from tests.engine.conftest import own_tools  # noqa: F401

from .client import PICK, Caller, ok, refusal, runs

pytestmark = pytest.mark.django_db


def texts(request):
    return [entry.text for entry in request.history if entry.text]


def shown(visitor):
    return [message["content"] for message in ok(visitor.get())["messages"]]


def test_the_last_answer_is_replaced_for_the_visitor_and_the_model_and_kept_for_staff(admin_client):
    visitor = Caller().open()
    with scripted_model("One.", "Poor.", "Better.", "Three.") as model:
        visitor.say("first")
        old = visitor.say("second")
        assert ok(visitor.post("regenerate"))["content"] == "Better."
        visitor.say("third")
    assert texts(model.requests[2]) == texts(model.requests[1])
    assert texts(model.requests[3]) == shown(visitor)[:-1] == ["first", "One.", "second", "Better.", "third"]
    assert [e["messageId"] for e in visitor.events("message:discard")] == [old["turnId"], old["messageId"]]
    page = admin_client.get(f"/admin/masheev/conversation/{visitor.conversation_id}/change/").text
    assert "Poor." in page and page.count("Replaced by the visitor") == 2


def test_an_edit_replaces_the_message_and_the_title_and_can_be_sent_twice():
    visitor = Caller().open()
    edit = {"content": "kettle", "clientMessageId": "a"}
    with scripted_model("What?", "Yes.") as model:
        visitor.say("kelte")
        assert ok(visitor.post("regenerate", edit)) == ok(visitor.post("regenerate", edit))
    assert (texts(model.requests[1]), shown(visitor)) == (["kettle"], ["kettle", "Yes."])
    assert Conversation.objects.get().title == "kettle"


def test_a_write_that_is_repeated_gets_its_stored_result_however_often_it_is_regenerated():
    visitor = Caller().open()
    with scripted_model(*[call("echo", text="a"), "Done."] * 3) as model:
        visitor.say("Echo my private words.")
        visitor.post("regenerate", {"content": "Echo a."})
        turn = ok(visitor.post("regenerate"))
    assert runs("echo") == [{"text": "a"}]
    assert model.results[0] == '{"echo":"a"}'
    assert model.results[-1].endswith('was not run again. Its result then: {"echo":"a"}')
    assert "private" not in str(model.requests[2:]) and "are not undone" in texts(model.requests[2])[0]
    assert [(tool["state"], tool["display"]) for tool in turn["tools"]] == [("cancelled", "silent")]


@pytest.mark.parametrize("again", [{"amount": 20}, {"amount": "20.00"}, {"order_id": "1"}, {"note": None}])
@pytest.mark.usefixtures("own_tools")
def test_a_write_that_is_spelt_another_way_is_a_repeat(again):
    paid = []

    @tool(public=True)
    def pay(order_id: int, amount: Decimal, note: str | None = None):
        """Pay."""
        paid.append(amount)

    visitor, first = Caller().open(), {"order_id": 1, "amount": "20"}
    with scripted_model(call("pay", **first), "Paid.", call("pay", **first | again), "Paid.") as model:
        visitor.say("Pay.")
        assert ok(visitor.post("regenerate"))["status"] == "done"
    assert paid == [20] and "already made" in model.results[-1]


@pytest.mark.usefixtures("own_tools")
def test_a_write_that_failed_after_it_began_is_not_run_again():
    paid = []

    @tool(public=True)
    def pay():
        """Pay."""
        paid.append(20)
        raise ToolError("The receipt could not be sent.")

    visitor = Caller().open()
    with scripted_model(*[call("pay"), "Sorry."] * 2) as model:
        visitor.say("Pay.")
        assert ok(visitor.post("regenerate"))["status"] == "done"
    assert paid == [20] and "could not be sent" in model.results[-1]


def test_any_other_write_needs_approval_in_that_turn_only():
    visitor = Caller().open(tools=[PICK, PICK | {"name": "look", "readOnly": True}])
    steps = [call("echo", text="a"), "Done.", call("look"), call("echo", text="b"), call("pick"), "Fine."]
    with scripted_model(*steps, call("echo", text="c"), "Done."):
        visitor.say("Echo.")
        asking = ok(visitor.answer(ok(visitor.post("regenerate"))))
        assert (asking["pendingApproval"]["toolName"], len(runs())) == ("echo", 1)
        asking = ok(visitor.decide(asking))
        assert asking["pendingApproval"]["toolName"] == "pick"
        visitor.decide(asking, approved=False)
        assert visitor.say("Again.")["status"] == "done"
    assert runs("echo") == [{"text": each} for each in "abc"]


def test_a_refund_is_neither_paid_twice_nor_kept_from_a_visitor_who_declined_it_before(user):
    visitor = Caller(user).open()
    with scripted_model(*[call("refund", order_id=1, amount="20"), "So."] * 3):
        visitor.decide(visitor.say("Refund."), approved=False)
        visitor.decide(ok(visitor.post("regenerate")))
        assert ok(visitor.post("regenerate"))["status"] == "done"
    assert len(runs("refund")) == 1


def test_a_staff_approval_is_still_needed_after_the_visitors(user, admin_user):
    visitor = Caller(user).open()
    with scripted_model("No.", call("grant_credit", amount=5), "Granted."):
        visitor.say("Credit?")
        assert ok(visitor.decide(ok(visitor.post("regenerate"))))["pendingApproval"]["approver"] == "staff"
        assert runs() == []
        decide_approval(Approval.objects.get(approver="staff"), by=admin_user, approved=True)
    assert runs() == ["grant_credit"]


def test_a_refusal_names_its_cause_and_changes_nothing(configure):
    Inbox.objects.update(handoff_allowed=True)
    visitor = Caller().open()
    visitor.conversation_id = visitor.request("post", "conversations/").json()["conversationId"]
    assert refusal(visitor.post("regenerate")) == (409, "cannot_regenerate")
    with scripted_model(call("send_note", to="a"), "Sent."):
        waiting = visitor.say("Send it.")
        assert refusal(visitor.post("regenerate")) == (409, "turn_under_way")
        visitor.decide(waiting)
    assert refusal(visitor.post("regenerate", {"turnId": str(uuid4())})) == (409, "cannot_regenerate")
    assert refusal(visitor.post("regenerate", {"content": " "})) == (400, "empty_message")
    assert refusal(Caller().open().joining(visitor).post("regenerate")) == (404, "unknown_conversation")
    Inbox.objects.update(tokens_per_day=0)
    assert refusal(visitor.post("regenerate")) == (429, "budget_spent")
    visitor.post("handoff")
    assert refusal(visitor.post("regenerate")) == (409, "cannot_regenerate")
    assert shown(visitor) == ["Send it.", "Sent."]
