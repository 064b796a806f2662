"""Runs the bridge that docs/desk.md shows."""

import pytest
from django.test import RequestFactory

from masheev_django import Chat, desk, signals
from masheev_django.models import Inbox, Message
from masheev_django.testing import call, scripted_model
from tests.docs.pages import blocks

from .chatwoot import SECRET, Chatwoot

pytestmark = pytest.mark.django_db
[BRIDGE] = blocks("docs/desk.md")


@pytest.fixture
def chatwoot(settings):
    Inbox.objects.update(handoff_allowed=True)
    bridge = {}
    exec(BRIDGE, bridge)
    with Chatwoot() as other:
        settings.CHATWOOT_INBOX, settings.CHATWOOT_SECRET = other.url, SECRET
        other.deliver = lambda body, headers: bridge["chatwoot_webhook"](
            RequestFactory().post("/", body, content_type="application/json", headers=headers)
        )
        yield other
    signals.handoff_requested.disconnect(bridge["forward"])
    signals.message_created.disconnect(bridge["forward"])


def test_the_bridge_carries_a_handoff_both_ways_in_under_forty_lines(chatwoot):
    assert len(BRIDGE.splitlines()) < 40
    chat = Chat()
    with scripted_model("Hello.", call("ask_for_a_person", summary="A kettle leaks."), "One moment."):
        chat.send("Hi")
        chat.send("My kettle leaks. A person!")
    chat.send("It is order 7.")
    [thread] = chatwoot.conversations
    chatwoot.add_message(thread, "Looks like fraud.", "outgoing", private=True)
    chatwoot.add_message(thread, None, "outgoing")  # only an attachment
    chatwoot.add_message(thread, "We will send another.", "outgoing")
    assert {chatwoot.deliver(*webhook).status_code for webhook in chatwoot.webhooks * 2} == {200}
    chat.send("Thanks!")

    incoming = [each["content"] for each in chatwoot.messages if each["message_type"] == "incoming"]
    assert incoming == ["A kettle leaks.", "It is order 7.", "Thanks!"]
    assert [each.content for each in Message.objects.filter(role="staff")] == ["We will send another."]

    body, headers = chatwoot.webhooks[-4]
    for forged in (headers, {}, {"X-Chatwoot-Signature": "é"}):
        assert chatwoot.deliver(body.replace("another", "money"), forged).status_code == 403


def test_the_signal_gives_each_message_and_no_note_or_notice(sam):
    heard = []

    def receive(message, conversation, **kwargs):
        heard.append((message.role, message.content))

    signals.message_created.connect(receive)
    chat = Chat()
    with scripted_model(call("echo", text="x"), "Hello."):
        chat.send("Hi")
    desk.note(chat.conversation, by=sam, text="A note.")
    desk.reply(chat.conversation, by=sam, text="Sam here.")
    assert heard == [("user", "Hi"), ("assistant", "Hello."), ("staff", "Sam here.")]
