"""Staff at work in Chromium, on a custom admin site under a strict policy."""

import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from masheev_django.models import Approval, Conversation, Inbox, Message, Note
from tests.site.models import Entry, Release
from tests.support import Gate, call, say
from tests.widget.driver import PACKAGES

from .browsing import click, follow, press, write


@pytest.fixture
def waiting(site, model, user):
    """A signed-in visitor whom the assistant has handed over."""
    Inbox.objects.update(handoff_allowed=True)
    model.script(
        call("ask_for_a_person", reason="A broken kettle", summary="It leaks."), "Someone will reply."
    )
    visitor = site.visitor(user)
    visitor.say("My kettle leaks")
    return visitor


def open_conversation(page):
    follow(page, "Queue")
    follow(page, "A broken kettle")
    page.wait_for_load_state()
    page.evaluate("window.wasNotReloaded = true")
    return page.get_by_label("Reply", exact=True)


def replies():
    return list(Message.objects.filter(role="staff").values_list("content", flat=True))


def test_two_staff_work_one_queue_and_neither_loses_text_or_undoes_the_other(sign_in, waiting, model):
    ann, bob = sign_in("ann"), sign_in("bob")
    anns, bobs = open_conversation(ann), open_conversation(bob)
    expect(ann).to_have_title(re.compile(r"^\(1\) "))
    expect(ann.get_by_text("bob has this open")).to_be_visible()
    bobs.fill("Bob's half")
    expect(ann.get_by_text("bob is writing a reply")).to_be_visible()

    # Bob's page hears nothing more, so he acts on what he last saw.
    bob.route("**/live/*", lambda route: route.abort())
    anns.fill("Ann's first")
    click(ann, "Take over")
    expect(ann.get_by_text("ann took over")).to_be_visible()
    click(bob, "Take over")
    expect(bob.get_by_role("alert")).to_contain_text("A colleague has just changed")
    assert Conversation.objects.get().assignee.username == "ann"

    held = []
    ann.route("**/reply/", lambda route: held.append(route), times=1)
    anns.press("Enter")
    anns.press_sequentially("Second\nThird, unfinished")
    assert len(held) == 1
    held[0].continue_()
    expect(ann.get_by_label("Transcript")).to_contain_text("Second")
    expect(anns).to_have_value("Third, unfinished")
    click(ann, "Resolve")
    expect(ann).to_have_title(re.compile(r"^My kettle"))

    bobs.press("Enter")
    expect(bobs).to_have_value("Bob's half")
    assert replies() == ["Ann's first", "Second"] and Conversation.objects.get().resolved_at
    bob.unroute("**/live/*")
    bob.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(bob.get_by_text("ann resolved it")).to_be_visible()

    bob.get_by_label("Write a private note").check()
    write(bob, "Private note", "Third leak this year")
    expect(ann.get_by_text("Third leak this year")).to_be_visible()
    ann.get_by_text("Assign to a colleague").click()
    click(ann, "bob")
    expect(bob.get_by_text("ann assigned it to bob")).to_be_visible()
    bob.get_by_label("Write a reply").check()
    model.script(say("We will replace it.", gate=(gate := Gate())))
    click(bob, "Draft a reply")
    bobs.press_sequentially(" and more")
    gate.release()
    click(bob, "Use the draft")
    expect(bobs).to_have_value(re.compile("and more.*\nWe will replace it.$"))
    assert len(replies()) == 2 and Note.objects.count() == 1
    assert ann.evaluate("wasNotReloaded") and bob.evaluate("wasNotReloaded")

    follow(ann, "Queue (0)")
    expect(ann.get_by_text("Nothing here needs a person.")).to_be_visible()
    waiting.say("It is still leaking")
    expect(ann.get_by_role("listitem").filter(has_text="Needs a reply")).to_contain_text("Assigned to bob")
    expect(ann).to_have_title(re.compile(r"^\(1\) Queue"))
    follow(ann, "My kettle leaks")
    expect(anns).to_have_value("Third, unfinished")


def test_text_outlasts_a_lost_answer_and_an_expired_login_and_goes_with_erasure(sign_in, waiting, site):
    page = sign_in("ann")
    box = open_conversation(page)
    page.route("**/reply/", lambda route: (route.fetch(), route.abort()), times=1)
    write(page, "Reply", "Only once")
    expect(page.get_by_role("alert")).to_contain_text("may not have gone through", use_inner_text=True)
    box.press("Enter")
    expect(page.get_by_text("may not have gone through")).to_be_hidden()
    write(page, "Reply", "Next")
    expect(page.get_by_label("Transcript")).to_contain_text("Next")

    Session.objects.all().delete()
    write(page, "Reply", "Kept through it all")
    expect(box).to_have_value("Kept through it all")
    follow(page, "Sign in again")
    page.get_by_label("Username").fill("ann")
    page.get_by_label("Password").fill("password")
    press(page, "Log in")
    expect(box).to_have_value("Kept through it all")

    # Signing in elsewhere voids the page's CSRF token.
    other_tab = page.context.new_page()
    other_tab.goto(f"{site.url}/login-as/ann/")
    box.press("Enter")
    expect(page.get_by_label("Transcript")).to_contain_text("Kept through it all")
    assert replies() == ["Only once", "Next", "Kept through it all"]

    other_tab.goto(page.url)
    follow(other_tab, "Export or erase their data")
    press(other_tab, "Erase…")
    press(other_tab, "Yes, erase it")
    expect(page.get_by_text("has been deleted")).to_be_visible()
    assert not re.search("kettle|customer|leaks", page.content())


@pytest.mark.parametrize("atomic_requests", [False])  # or the slow tool would hold SQLite's lock
def test_a_requests_page_is_live_and_shows_an_outcome_that_comes_later(sign_in, site, model, user, inbox):
    inbox.tools.create(name="slow", approval="staff")
    visitor, page = site.visitor(user), sign_in("ann")
    model.script(call("slow", key="k"), "Noted.", "Done.")
    visitor.say("Refund me")
    follow(page, "Queue")
    follow(page, "slow")
    page.get_by_label("Reason").fill("For the books")
    visitor.say("Do NOT refund")
    expect(page.get_by_role("blockquote")).to_have_text("Do NOT refund")
    press(page, "Approve")
    expect(page.get_by_text("Nothing was approved")).to_be_visible()
    assert not Entry.objects.exists()
    press(page, "Approve")
    expect(page.get_by_text("Not finished")).to_be_visible()
    Release.objects.create(key="k")
    expect(page.locator("#masheev-request")).to_contain_text("Succeeded")
    assert Note.objects.get().text == "For the books"


def test_axe_finds_nothing_and_a_phone_need_not_scroll_sideways(sign_in, waiting, site, model, other_user):
    model.script(call("echo", text="x" * 300), call("grant_credit", amount=5))
    site.visitor(other_user).say("A credit, please")
    page, conversation = sign_in("ann"), Conversation.objects.get(handoff="requested")
    open_conversation(page)
    write(page, "Reply", "A reply")
    page.get_by_label("Write a private note").check()
    write(page, "Private note", "A note")
    expect(page.get_by_label("Transcript")).to_contain_text("A note")
    waiting.say("And?")
    paths = [
        "queue/",
        f"conversation/{conversation.pk}/change/",
        f"approval/{Approval.objects.get().pk}/change/",
        f"inbox/{conversation.inbox_id}/try/",
        "visitorlookup/?q=customer",
    ]
    for path in paths:
        page.goto(f"{site.url}/desk/masheev/{path}")
        page.evaluate("document.querySelectorAll('#content-main [hidden]').forEach(e => e.hidden = false)")
        page.evaluate((PACKAGES / "axe-core/axe.min.js").read_text())
        for scheme, width in (("light", 1280), ("dark", 360)):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            page.set_viewport_size({"width": width, "height": 1400})
            page.wait_for_function("() => !document.getAnimations().length")
            found = page.evaluate("axe.run('#content', {resultTypes: ['violations'], preload: false})")
            faults = [(one["id"], node["html"]) for one in found["violations"] for node in one["nodes"]]
            assert not faults, (path, scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
