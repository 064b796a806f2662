"""Conversations that every vendor must carry, through the real engine.

Each takes a scripted server that is the default model, and leaves it to the test to look at `refusals`.
"""

from django.contrib.auth import get_user_model
from django.test import Client
from django.urls import reverse

from masheev_django import Chat
from masheev_django.models import Article, Inbox
from tests.site.models import Entry
from tests.support.model_server import call, calls, say

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def answers(server, chat, text="Anything else?"):
    server.script(f"You said: {text}")
    turn = chat.send(text)
    assert (turn.content, turn.error) == (f"You said: {text}", None), server.refusals


def after_a_call(server, **options):
    chat = Chat(**options)
    server.script(call("echo", text="hi"), "It said hi.")
    assert chat.send("Echo hi").content == "It said hi.", server.refusals
    return chat


def paused(server):
    chat = Chat()
    server.script(say("I will send it.", calls=[("send_note", {"to": "Ana"})]))
    assert chat.send("Send Ana a note").pending_approval, server.refusals
    return chat


def plain_turn(server):
    chat = Chat()
    answers(server, chat, "Hello")
    answers(server, chat)


def tool_call(server):
    answers(server, after_a_call(server))
    assert [entry.tool for entry in Entry.objects.all()] == ["echo"]


def several_calls(server):
    chat = Chat()
    server.script(
        calls(call("echo", text="a"), call("broken", politely=True)), call("echo", text="b"), "Done."
    )
    assert chat.send("Try everything").content == "Done.", server.refusals
    answers(server, chat)


def approval(server):
    chat = paused(server)
    server.script("Sent.")
    assert chat.approve().content.endswith("Sent."), server.refusals
    assert [entry.tool for entry in Entry.objects.all()] == ["send_note"]
    answers(server, chat)


def typing_instead_of_approving(server):
    chat = paused(server)
    answers(server, chat, "Never mind")
    answers(server, chat)
    assert not Entry.objects.exists()


def changed_instructions(server):
    chat = after_a_call(server)
    Inbox.objects.update(instructions="Answer in French.")
    answers(server, chat)
    assert "Answer in French." in str(server.requests[-1])


def instructions_changed_in_a_pause(server):
    chat = paused(server)
    Inbox.objects.update(instructions="Answer in French.")
    server.script("Sent.")
    assert chat.approve().content.endswith("Sent."), server.refusals


def handoff(server):
    """Switching it on adds a tool, so the request's start changes."""
    chat = after_a_call(server)
    Inbox.objects.update(handoff_allowed=True)
    server.script(call("ask_for_a_person"), "Someone will come.")
    assert chat.send("I want a person").content == "Someone will come.", server.refusals
    chat.send("Hello?")
    staff = Client()
    staff.force_login(get_user_model().objects.create_superuser("boss"))
    staff.post(reverse("admin:masheev_conversation_hand_back", args=[chat.conversation_id]))
    answers(server, chat)


def typed_answer(server):
    chat = after_a_call(server)
    server.script(call("echo", text="3"), '{"total": 3}')
    assert chat.send("Add it up", response_schema=TOTAL).output == {"total": 3}, server.refusals
    answers(server, chat)


def passages(server):
    """Those of the first turn are gone in the second, and so is its reasoning."""
    Article.objects.create(inbox=Inbox.objects.get(), title="Returns", text="A refund.", readers="anyone")
    chat = Chat()
    for question in ("Refund?", "Really?"):
        server.script(call("search_knowledge", query="refund"), "Yes [1].")
        assert [source.title for source in chat.send(question).sources] == ["Returns"], server.refusals


SCENARIOS = [
    plain_turn,
    tool_call,
    several_calls,
    approval,
    typing_instead_of_approving,
    changed_instructions,
    instructions_changed_in_a_pause,
    handoff,
    typed_answer,
    passages,
]
