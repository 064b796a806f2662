"""The visitor's side in Chromium, with a real SMTP server."""

import re
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from django.utils import timezone
from playwright.sync_api import expect

from masheev_django import desk, engine
from masheev_django.models import Approval, Contact, Conversation, Inbox
from tests.admin.pages import url
from tests.support import call, wait_until
from tests.support.process import free_port
from tests.widget.driver import EMBEDDED, PACKAGES, PHONE, Chat, html

STRICT = {
    "Content-Security-Policy": "default-src 'self'; form-action 'none'; require-trusted-types-for 'script'"
}


class Mailbox(list):
    is_hanging = False
    attempts = 0

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.attempts += 1
        if self.is_hanging:
            await server.loop.create_future()
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=free_port())
    controller.start()
    backend = "django.core.mail.backends.smtp.EmailBackend"
    mailbox.settings = {"EMAIL_BACKEND": backend, "EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": controller.port}
    yield mailbox
    controller.stop()


def let_the_mail_fall_due():
    Conversation.objects.exclude(mail_due_at=None).update(mail_due_at=timezone.now(), due_at=timezone.now())


def test_a_guest_who_asks_out_of_hours_is_reached_by_mail_and_answers_on_another_device(
    serve, mailbox, model, new_page, admin_user
):
    server, tomorrow = serve(**mailbox.settings), datetime.now(UTC) + timedelta(days=2)
    Inbox.objects.update(handoff_allowed=True, office_hours=f"{tomorrow:%A} 9-5", email="help@shop.example")
    laptop = new_page(timezone_id="UTC")
    laptop.goto(server.page(html(EMBEDDED), STRICT))
    model.script(call("ask_for_a_person", reason="A leak", summary="The kettle leaks."), "One moment.")
    chat = Chat(laptop).ask("My kettle leaks. A person, please.", "One moment.")
    waiting = chat.root.locator("[part~=waiting]")
    expect(waiting).to_contain_text(f"Our team is away until {tomorrow:%A}")
    chat.root.get_by_label("Your email address").fill("ann@example")
    chat.button("Email me").click()
    expect(chat.errors).to_contain_text("That is not an email address.")
    chat.audit()
    chat.root.get_by_label("Your email address").fill("ann@example.com")
    chat.button("Email me").click()
    expect(waiting).to_contain_text("we will email you at ann@example.com")
    laptop.close()

    staff = new_page()
    staff.goto(server.login_url(admin_user))
    staff.goto(server.url + url("conversation_change", Conversation.objects.get().pk))
    staff.get_by_role("textbox", name="Reply").fill("Sorry! Which **order** was it?")
    staff.get_by_role("button", name="Send", exact=True).click()
    wait_until(lambda: Conversation.objects.get().mail_due_at)
    assert not desk.waiting()
    server.stop()
    let_the_mail_fall_due()
    server.start()
    [mail] = wait_until(lambda: mailbox)
    assert (mail["To"], mail["Reply-To"]) == ("ann@example.com", "help@shop.example")
    assert "order" not in mail.get_content()

    phone = new_page(**PHONE)
    phone.goto(re.search(r"http\S+", mail.get_content())[0])
    phone.get_by_role("button", name="Open the conversation").click()
    expect(phone.locator(".staff")).to_contain_text("Sorry! Which order was it?")
    phone.get_by_label("Write to our team").fill("Order 7.")
    phone.get_by_role("button", name="Send").click()
    expect(phone.locator(".user").last).to_contain_text("Order 7.")
    phone.evaluate((PACKAGES / "axe-core/axe.min.js").read_text())
    for scheme in ("light", "dark"):
        phone.emulate_media(color_scheme=scheme)
        assert [each["id"] for each in phone.evaluate("axe.run()")["violations"]] == []

    assert desk.waiting().count() == 1
    staff.reload()
    expect(staff.get_by_text("Order 7.")).to_be_visible()
    staff.get_by_role("button", name="Resolve").click()
    wait_until(lambda: not desk.waiting())
    phone.reload()
    expect(phone.get_by_text("Our team has closed this conversation.")).to_be_visible()
    assert len(mailbox) == 1 and len(model.requests) == 2


def test_a_mail_whose_process_is_killed_while_sending_arrives_once(serve, mailbox, user, admin_user):
    server = serve(**mailbox.settings)
    user.email = "customer@example.com"
    user.save()
    visitor = server.visitor(user)
    visitor.say("Hello")
    engine.reply_as_staff(Conversation.objects.get().pk, admin_user, "Sam here.", origin=server.url)
    mailbox.is_hanging = True
    let_the_mail_fall_due()
    server.visitor().say("Wake up")
    wait_until(lambda: mailbox.attempts)
    server.kill()
    mailbox.is_hanging = False
    let_the_mail_fall_due()
    server.start()
    wait_until(lambda: not Conversation.objects.exclude(mail_due_at=None))
    assert ["Sam here." in mail.get_content() for mail in mailbox] == [True]


def test_only_a_reply_that_was_in_view_counts_as_seen_and_the_assistant_is_one_click_away(
    server, page, admin_user
):
    page.goto(server.page(html()))
    chat = Chat(page).open().ask()
    conversation = Conversation.objects.get()
    engine.take_over(conversation.pk, admin_user)
    chat.root.get_by_label("Your email address").fill("ann@example.com")
    page.keyboard.press("Enter")
    chat.until(Contact.objects.exists)
    page.evaluate("Masheev.close()")
    engine.reply_as_staff(conversation.pk, admin_user, "Sam here.")
    expect(chat.root.locator("[part~=badge]")).to_have_text("1")
    assert Conversation.objects.get().mail_due_at
    page.evaluate("Masheev.open()")
    chat.until(lambda: not Conversation.objects.get().mail_due_at)
    chat.button("Go back to the assistant").click()
    chat.ask("Thanks")


def test_consent_holds_on_a_page_that_is_open_and_a_new_name_on_the_next(server, page, model):
    address = server.page(html(EMBEDDED))
    page.goto(address)
    chat = Chat(page).ask("One")
    Inbox.objects.update(require_consent=True, agent_name="Robin")
    chat.say("Two")
    expect(chat.button("Agree and continue")).to_be_visible()
    assert len(model.requests) == 1
    chat.button("Agree and continue").click()
    expect(chat.input).to_have_value("Two")
    chat.ask("Two")
    page.goto(address)
    expect(chat.root.locator(".title")).to_have_text("Robin")


@pytest.mark.parametrize("button", ["Answer again", "Try again", "Try again, unsent"])
def test_nothing_reaches_the_model_a_second_way_before_consent(server, page, model, button):
    page.goto(server.page(html(EMBEDDED)))
    chat = Chat(page)
    if button == "Answer again":
        chat.ask("One")
    elif button == "Try again":
        model.script("", "")
        chat.say("One")
    else:
        page.route(
            "**/api/conversations/**",
            lambda route: route.fulfill(status=400, json={"code": "x", "message": "No."}),
            times=1,
        )
        chat.say("One")
    again = chat.button(button.partition(",")[0])
    expect(again).to_be_visible()
    asked = len(model.requests)
    Inbox.objects.update(require_consent=True)
    again.click()
    expect(chat.button("Agree and continue")).to_be_visible()
    assert len(model.requests) == asked


def test_a_visitor_who_watches_a_request_being_carried_out_is_not_mailed(
    server, page, new_page, model, user, admin_user
):
    page.goto(server.login_url(user))
    page.goto(server.page(html(EMBEDDED)))
    model.script(call("grant_credit", amount=5), "Granted.")
    chat = Chat(page)
    chat.say("Credit, please.")
    chat.until(Approval.objects.exists)
    staff = new_page()
    staff.goto(server.login_url(admin_user))
    staff.goto(server.url + url("approval_change", Approval.objects.get().pk))
    staff.get_by_role("button", name="Approve").click()
    expect(chat.root.get_by_text("Granted.").first).to_be_visible()
    chat.until(lambda: not Conversation.objects.get().mail_due_at)
