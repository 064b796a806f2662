from playwright.sync_api import expect

from masheev_django.models import Inbox
from tests.site.models import Entry
from tests.support import call

from .driver import EMBEDDED, Chat


def button(chat, name):
    return chat.root.get_by_role("button", name=name, exact=True)


def answers(chat):
    return chat.root.locator("[part~=message].assistant")


def test_only_the_last_answer_can_be_regenerated_and_what_ran_is_shown_once(visit, model, page):
    model.script("One.", call("echo", text="a"), "Poor.", call("echo", text="a"), "Better.")
    chat = visit(EMBEDDED).ask("first", "One.").ask("second", "Poor.")
    expect(button(chat, "Answer again")).to_have_count(1)
    button(chat, "Answer again").dblclick()
    for _ in ("live", "reloaded"):
        expect(answers(chat)).to_have_text(["One.", "Better."])
        expect(chat.questions).to_have_text(["first", "second"])
        expect(chat.tools).to_have_count(1)
        expect(chat.errors).to_have_count(0)
        page.reload()
        chat = Chat(page)
    assert (Entry.objects.count(), len(model.requests)) == (1, 5)


def test_an_edit_replaces_the_last_message_and_keeps_the_draft(visit, model):
    model.script("What?", "Yes.")
    chat = visit(EMBEDDED).ask("kelte", "What?")
    chat.input.fill("a draft")
    button(chat, "Edit your last message").click()
    expect(chat.input).to_have_value("kelte")
    chat.audit()
    button(chat, "Cancel").click()
    expect(chat.input).to_have_value("a draft")

    button(chat, "Edit your last message").click()
    chat.say("kettle")
    expect(answers(chat)).to_have_text(["Yes."])
    expect(chat.questions).to_have_text(["kettle"])
    expect(chat.input).to_have_value("a draft")


def test_a_refused_edit_says_why_and_loses_nothing(visit):
    chat = visit(EMBEDDED).ask("kelte")
    Inbox.objects.update(tokens_per_day=0)
    button(chat, "Edit your last message").click()
    chat.say("kettle")
    expect(chat.errors).to_be_visible()
    expect(chat.input).to_have_value("kettle")
    expect(chat.questions).to_have_text(["kelte"])
