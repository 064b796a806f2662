import pytest

from masheev_django.engine.flows import handoff
from masheev_django.engine.runtime.commands import run_command
from masheev_django.models import Approval, Conversation, Inbox
from masheev_django.testing import call, scripted_model
from tests.api.client import Caller, ok, refusal

pytestmark = pytest.mark.django_db


def test_the_assistant_is_silent_until_staff_hand_back(staff):
    Inbox.objects.update(handoff_allowed=True)
    visitor = Caller().open()
    with scripted_model(call("ask_for_a_person"), "Someone is coming.", "I am back.") as model:
        visitor.say("a human, please")
        assert visitor.say("hello?")["content"] == ""
        conversation = Conversation.objects.get()
        run_command(handoff.reply_as_staff, conversation.pk, staff, "Here I am.")
        assert ok(visitor.get())["messages"][-1]["role"] == "staff"
        run_command(handoff.hand_back, conversation.pk)
        assert visitor.say("thanks")["content"] == "I am back."
    assert "Here I am." in model.requests[-1].history[-2].text
    assert [event["state"] for event in visitor.events("handoff")] == ["requested", "active", "none"]


def test_a_handoff_needs_the_inboxs_leave():
    visitor = Caller().open()
    with scripted_model(call("ask_for_a_person"), "No."):
        visitor.say("a human, please")
    assert refusal(visitor.post("handoff")) == (403, "handoff_not_allowed")
    assert Conversation.objects.get().handoff == "none"


def test_asking_for_a_person_keeps_a_staff_approval_open(user):
    Inbox.objects.update(handoff_allowed=True)
    visitor = Caller(user).open()
    with scripted_model(call("grant_credit", amount=5)):
        visitor.say("credit")
        assert visitor.post("handoff").status_code == 204
    assert Approval.objects.get().state == "pending"
