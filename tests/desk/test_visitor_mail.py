import json
import re
from datetime import timedelta
from smtplib import SMTPServerDisconnected

import pytest
import time_machine
from django.core.mail.backends.locmem import EmailBackend
from django.test import Client
from django.utils import timezone

from masheev_django import MasheevError, decide_approval, desk, engine
from masheev_django.engine.runtime.sweeper import Sweeper
from masheev_django.engine.state.calls import record_result
from masheev_django.engine.state.transition import transition
from masheev_django.models import (
    ApiKey,
    Approval,
    Contact,
    Conversation,
    DailyUsage,
    DeskEvent,
    Inbox,
    Message,
    Note,
    Session,
    ToolCall,
)
from masheev_django.providers import ProviderError
from masheev_django.testing import call, scripted_model
from tests.api.client import Caller, ok, refusal, runs

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def later(db):
    """Moves the clock on, and sweeps as a serving process would."""
    Inbox.objects.update(name="Shop", email="help@shop.example", site_url="http://testserver")
    with time_machine.travel(timezone.now()) as clock:

        def later(**amount):
            clock.shift(timedelta(**amount))
            Sweeper().recover()

        yield later


@pytest.fixture
def guest(asking):
    visitor = asking()
    assert (
        ok(visitor.post("contact", {"email": " Ann@Example.com ", "name": "Ann"}))["email"]
        == "ann@example.com"
    )
    return visitor


@pytest.fixture
def answer(sam, later, mailoutbox):
    """Replies, lets two minutes pass, and returns the latest mail's link."""

    def answer(visitor, text="We will send another.", **options):
        desk.reply(visitor.conversation_id, by=sam, text=text, **options)
        later(seconds=121)
        return mailoutbox and re.search(r"http\S+", mailoutbox[-1].body)[0]

    return answer


def opened(link):
    device = Client()
    return device, device.post(link).url


def test_unseen_replies_go_in_one_mail_that_holds_no_text_until_its_link_is_used(
    guest, sam, later, answer, mailoutbox
):
    desk.reply(guest.conversation_id, by=sam, text="We will look.")
    later(seconds=110)
    assert not mailoutbox
    link = answer(guest)
    later(days=1)
    [mail] = mailoutbox
    assert (mail.to, mail.reply_to) == (["ann@example.com"], ["help@shop.example"])
    assert not re.search("We will|kettle|Ann", mail.message().as_string())

    assert "We will" not in Client().get(link).text
    answer(guest, "A scanner has followed the link.")
    assert "scanner" not in mailoutbox[-1].body
    device, page = opened(link)
    assert "We will send another." in device.get(page).text
    answer(guest, "It is on its way.")
    assert "It is on its way." in mailoutbox[-1].body and "another" not in mailoutbox[-1].body


@pytest.mark.parametrize("how", ["reported", "answered"])
def test_a_reply_that_was_seen_is_not_mailed(guest, sam, later, mailoutbox, how):
    desk.reply(guest.conversation_id, by=sam, text="Hello.")
    ok(guest.post("seen", {"seq": ok(guest.get())["seq"]}) if how == "reported" else guest.try_say("Hi."))
    later(days=1)
    assert not mailoutbox


def test_a_failed_mail_is_tried_again_and_sent_once(guest, answer, later, mailoutbox, monkeypatch, caplog):
    def refuse(*args):
        raise SMTPServerDisconnected("ann@example.com")

    with monkeypatch.context() as patch:
        patch.setattr(EmailBackend, "send_messages", refuse)
        answer(guest)
        for _ in range(4):
            later(hours=1)
    for _ in range(3):
        later(hours=1)
    assert len(mailoutbox) == 1
    assert "will be tried again" in caplog.text and "ann@" not in caplog.text


def test_a_new_reply_is_mailed_in_time_however_often_an_earlier_one_failed(
    guest, answer, later, mailoutbox, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(EmailBackend, "send_messages", lambda *args: 0)
        answer(guest)
        for _ in range(9):
            later(hours=9)
    assert answer(guest, "Are you there?") and len(mailoutbox) == 1


def test_a_strangers_mailbox_gets_three_mails_a_day_at_most(asking, answer, later, mailoutbox):
    for address in (
        "ann@example.com",
        "ann+1@example.com",
        "a.nn@example.com",
        "ANN@\N{FULLWIDTH LATIN SMALL LETTER E}xample.com",
    ):
        visitor = asking()
        ok(visitor.post("contact", {"email": address}))
        answer(visitor)
    assert len(mailoutbox) == 3
    for _ in range(23):
        later(hours=1)
    assert len(mailoutbox) == 3
    later(hours=1)
    assert len(mailoutbox) == 4


@pytest.mark.parametrize(
    "email",
    [
        "ann",
        "a@b",
        "a@example.com, b@example.com",
        "a@example.com\nBcc: b@c.de",
        "=?utf-8?q?ann?=@example.com",
        f"a@{'ü' * 62}.com",
    ],
)
def test_a_bad_address_is_refused_and_the_old_one_stays(guest, email):
    assert refusal(guest.post("contact", {"email": email})) == (400, "invalid_email")
    assert Contact.objects.get().email == "ann@example.com"


def test_only_the_visitor_can_leave_an_address_or_take_it_back(guest, answer):
    assert Caller().open().joining(guest).post("contact", {"email": "eve@example.com"}).status_code == 404
    assert ok(guest.post("contact", {"email": ""}))["asksForEmail"]
    assert not answer(guest)


@pytest.mark.parametrize("ending", ["expiry", "new address", "sign-in", "sign-in later", "erasure"])
def test_a_guests_link_ends(guest, answer, later, user, ending):
    link = answer(guest)
    device, page = opened(link)
    if ending == "expiry":
        later(days=7, seconds=1)
    elif ending == "new address":
        for email in ("bob@example.com", "ann@example.com"):
            ok(guest.post("contact", {"email": email}))
    elif ending == "erasure":
        engine.erase_visitor(Conversation.objects.get().visitor, [Inbox.objects.get().pk])
    else:
        later(hours=ending == "sign-in later")
        Caller(user).open(previousToken=guest.token)
    for response in (Client().post(link), device.get(page), device.post(page, {"content": "Hi"})):
        assert response.status_code in (302, 404) and "kettle" not in response.text
        assert "masheev_link" not in response.cookies
    assert not Message.objects.filter(content="Hi").exists()


def test_an_address_that_a_guest_confirmed_gets_no_text_once_a_user_has_the_conversation(
    guest, answer, user, mailoutbox
):
    opened(answer(guest))
    user.email = ""
    user.save()
    Caller(user).open(previousToken=guest.token)
    answer(guest, "Your account is in credit.")
    assert len(mailoutbox) == 2 and "credit" not in mailoutbox[1].body


def test_a_link_opens_one_conversation_and_writes_only_to_staff(guest, asking, answer, sam):
    other, link = asking(), answer(guest, "<b>Hi</b> ![x](https://example.com/x.png) **Ann**")
    assert Client().post(link.replace(guest.conversation_id, other.conversation_id)).status_code == 404
    assert Client(enforce_csrf_checks=True).post(link).status_code == 403
    device, page = opened(link)
    shown = device.get(page).text
    assert "&lt;b&gt;Hi" in shown and "<img" not in shown and "<strong>Ann" in shown
    desk.hand_back(guest.conversation_id, by=sam)
    with scripted_model():
        for _ in range(2):
            assert device.post(page, {"content": "Still leaks.", "id": "1"}).status_code == 303
    assert Message.objects.filter(content="Still leaks.").count() == 1
    assert str(desk.waiting().last().pk) == guest.conversation_id
    refused = device.post(page, {"content": "x" * 50_000})
    assert refused.status_code == 413 and "x" * 50_000 in refused.text


def test_the_links_host_is_never_the_visitors(asking, answer, settings):
    Inbox.objects.update(site_url="")
    settings.ALLOWED_HOSTS = ["*", "127.0.0.1", ".shop.example"]
    visitor = asking(headers={"host": "elsewhere.localhost"})
    ok(visitor.post("contact", {"email": "ann@example.com"}))
    assert answer(visitor).startswith("https://shop.example/masheev/")
    assert answer(visitor, origin="http://staff.localhost:8000").startswith(
        "http://staff.localhost:8000/masheev/"
    )


def test_a_user_is_mailed_in_their_language_and_must_sign_in(asking, answer, user, other_user, mailoutbox):
    user.email = "customer@example.com"
    user.save()
    visitor = asking(user, language="de")
    assert not ok(visitor.get("waiting/"))["asksForEmail"]
    link = answer(visitor)
    assert mailoutbox[0].subject == "[Shop] Unser Team hat geantwortet"
    assert "We will send another." in mailoutbox[0].body
    assert Client().get(link).url.startswith("/accounts/login/?next=")
    assert Caller(other_user).client.get(link).status_code == 404
    assert "We will send another." in visitor.client.get(link).text


@pytest.mark.parametrize(
    ("approved", "words"),
    [(True, "approved your request. It has been carried out."), (False, "declined your request.\nToo much.")],
)
def test_a_decision_is_mailed_with_its_outcome(customer, sam, later, mailoutbox, approved, words):
    with scripted_model(call("grant_credit", amount=5), "Settled."):
        Caller(customer).open().say("Credit, please.")
        decide_approval(Approval.objects.get(), by=sam, approved=approved, reason="Too much.")
    later(seconds=121)
    assert words in mailoutbox[0].body and ("Too much" in mailoutbox[0].body) != approved


@pytest.fixture
def customer(user):
    user.email = "customer@example.com"
    user.save()
    return user


def test_a_decision_is_mailed_in_the_visitors_language_after_they_wrote_again(
    customer, sam, later, mailoutbox
):
    visitor = Caller(customer).open(language="de")
    with scripted_model(call("grant_credit", amount=5), "Gleich.", "Erledigt."):
        visitor.say("Eine Gutschrift, bitte.")
        visitor.say("Und?")
        decide_approval(Approval.objects.get(), by=sam, approved=True)
    later(seconds=121)
    assert mailoutbox[0].subject == "[Shop] Unser Team hat geantwortet"


def test_an_outcome_that_comes_after_the_mail_is_mailed_too(customer, sam, later, mailoutbox):
    visitor = Caller(customer).open()
    with scripted_model(call("grant_credit", amount=5), "Settled."):
        visitor.say("Credit, please.")
        decide_approval(Approval.objects.get(), by=sam, approved=True)
    ToolCall.objects.update(state="unknown")
    Approval.objects.update(outcome="unknown")
    later(seconds=121)
    with transition(Conversation.objects.get().pk) as t:
        record_result(t, t.call(ToolCall.objects.get().pk), {"success": False, "error": "The bank refused."})
    for _ in range(2):
        later(seconds=121)
    first, second = (mail.body for mail in mailoutbox)
    assert "may or may not" in first and "approved your request. But it failed." in second


@pytest.mark.parametrize("address", ["the account's", "unconfirmed"])
def test_a_request_that_expires_is_mailed_only_to_an_address_that_is_known_to_be_theirs(
    customer, later, mailoutbox, address
):
    visitor = Caller(customer).open()
    with scripted_model(call("grant_credit", amount=5), "It has expired."):
        visitor.say("Credit, please.")
        if address == "unconfirmed":
            ok(visitor.post("contact", {"email": "ann@example.com"}))
        assert "we will email you" in ok(visitor.get("waiting/"))["notice"]
        later(days=4)
    later(seconds=121)
    assert not Conversation.objects.get().mail_due_at
    if address == "unconfirmed":
        assert not mailoutbox
        return
    [mail] = mailoutbox
    assert mail.subject == "[Shop] Your request has expired" and "answered" not in mail.body
    page = visitor.client.get(re.search(r"http\S+", mail.body)[0]).text
    assert all("Nobody decided your request in time" in text for text in (mail.body, page))


def test_a_keys_user_is_not_mailed_after_its_session_has_gone(customer, answer):
    _, secret = ApiKey.issue(inbox=Inbox.objects.get(), user=customer)
    program = Caller().open({"authorization": f"Bearer {secret}"})
    with scripted_model("Hello."):
        program.say("Hello")
    Session.objects.all().delete()
    assert not answer(program)


def test_staff_are_mailed_about_a_follow_up_but_not_about_each(asking, sam, later, mailoutbox):
    visitor = asking()
    Inbox.objects.update(notify_emails=["team@shop.example"])
    for _ in range(3):
        desk.reply(visitor.conversation_id, by=sam, text="Try this.")
        visitor.say("No luck.")
    assert [mail.subject for mail in mailoutbox] == ["[Shop] A visitor needs a reply"]
    for _ in range(2):
        later(minutes=11)
    assert len(mailoutbox) == 2


def test_a_note_reaches_no_visitor_model_or_mail_and_erasure_removes_it(guest, sam, answer, mailoutbox):
    Inbox.objects.update(notify_emails=["team@shop.example"])
    device, page = opened(answer(guest))
    desk.note(guest.conversation_id, by=sam, text="Marmalade.")
    answer(guest)
    guest.say("Hello?")
    with scripted_model("A draft.", "I am back.") as model:
        desk.draft_reply(guest.conversation_id, by=sam)
        desk.hand_back(guest.conversation_id, by=sam)
        guest.say("What did staff note?")
    read = [json.dumps([ok(guest.get()), guest.events()]), device.get(page).text, repr(model.requests)]
    assert all("We will send another." in text for text in read) and len(mailoutbox) == 3
    assert not any("Marmalade" in text for text in [*read, *(mail.body for mail in mailoutbox)])

    engine.erase_visitor(Conversation.objects.get().visitor, [Inbox.objects.get().pk])
    assert not any(table.objects.exists() for table in (Note, Contact, DeskEvent))


def test_a_draft_runs_no_tool_and_stores_nothing(sam):
    visitor = Caller().open()
    with scripted_model(call("echo", text="order 7"), "Found."):
        visitor.say("Where is it?")
    before = visitor.events(), DailyUsage.objects.exclude(model="").get().output_tokens
    with scripted_model(["It is on its way.", call("echo", text="again")]) as model:
        assert desk.draft_reply(visitor.conversation_id, by=sam) == "It is on its way."
    assert not model.offered and "order 7" in repr(model.requests[0].history)
    assert runs() == ["echo"] and visitor.events() == before[0]
    assert DailyUsage.objects.exclude(model="").get().output_tokens > before[1]
    with scripted_model(ProviderError("credentials", "no")), pytest.raises(MasheevError, match="no draft"):
        desk.draft_reply(visitor.conversation_id, by=sam)
