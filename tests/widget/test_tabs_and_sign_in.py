"""Several tabs of one browser, through sign-in, sign-out and expiry."""

import pytest
from django.contrib.sessions.models import Session as DjangoSession
from playwright.sync_api import expect

from masheev_django.models import Message
from tests.support import call

from .driver import EMBEDDED, Chat, html

TAG = f'{EMBEDDED} sign_in_url="/login-as/customer/"'


def another_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return Chat(tab)


@pytest.mark.parametrize("sign_in_required", [False, True])
def test_signing_out_clears_the_other_tabs(visit, server, page, user, inbox, sign_in_required):
    inbox(sign_in_required=sign_in_required)
    page.goto(server.login_url(user))
    chat = visit(TAG).ask("Private question")
    chat.input.fill("Private draft")
    tabs = chat, another_tab(page)
    expect(tabs[1].answers).to_have_count(1)
    page.request.get(f"{server.url}/logout/")
    for tab in tabs:
        expect(tab.errors).to_have_text("You have been signed out.Sign in")
        expect(tab.input).to_have_value("")
        expect(tab.root.locator(".root")).not_to_contain_text("Private")
        assert "Private" not in tab.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    if not sign_in_required:
        for tab, text in zip(tabs, ("First tab", "Second tab"), strict=True):
            tab.ask(text).page.reload()
            expect(tab.questions).to_have_text([text])


def test_an_idle_tab_notices_that_its_login_is_gone(visit, server, page, user):
    page.clock.install()
    page.goto(server.login_url(user))
    chat = visit(TAG).ask("Private question")
    chat.input.fill("Half a thought")
    chat.button("Earlier conversations").click()
    expect(chat.root.locator(".past")).to_have_count(1)
    page.context.clear_cookies()
    page.clock.fast_forward(30_000)
    expect(chat.errors).to_contain_text("signed out")
    expect(chat.root.locator(".root")).not_to_contain_text("Private")
    expect(chat.input).to_have_value("Half a thought")


@pytest.mark.parametrize("sign_in_required", [False, True])
def test_text_sent_after_the_login_expired_waits_for_the_next_sign_in(
    visit, server, page, user, inbox, sign_in_required
):
    inbox(sign_in_required=sign_in_required)
    page.goto(server.login_url(user))
    chat = visit(TAG).ask("Private question")
    address = page.url
    DjangoSession.objects.all().delete()
    chat.say("A long message")
    expect(chat.errors).to_have_text("You have been signed out.Sign in")
    expect(chat.announcements).to_have_text(["You have been signed out."])
    expect(chat.input).to_have_value("A long message")
    expect(chat.questions).to_have_count(0)
    assert Message.objects.filter(role="user").count() == 1
    chat.audit()

    chat.root.get_by_role("link", name="Sign in").click()
    page.wait_for_url("**/login-as/customer/?next=%2Fpages%2F*")
    page.goto(address)
    expect(chat.questions).to_have_text(["Private question"])
    expect(chat.input).to_have_value("A long message")
    chat.input.press("Enter")
    expect(chat.answers).to_have_count(2)


def test_someone_else_who_signs_in_after_an_expiry_gets_no_conversation(
    visit, server, page, user, other_user
):
    page.goto(server.login_url(user))
    chat = visit(TAG).ask("Private question")
    DjangoSession.objects.all().delete()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(chat.errors).to_contain_text("signed out")
    page.goto(server.login_url(other_user))
    expect(visit(TAG).ask("Mine").questions).to_have_text(["Mine"])


def test_a_guest_is_asked_to_sign_in_before_typing_and_keeps_their_text(visit, server, page, user, inbox):
    inbox(sign_in_required=True)
    chat = visit('sign_in_url="/login-as/customer/"').open()
    expect(chat.errors).to_have_text("Please sign in to chat.Sign in")
    with page.expect_response("**/api/sessions/"):
        chat.say("Hello")
    expect(chat.input).to_have_value("Hello")
    page.reload()
    expect(chat.errors).to_be_visible()
    expect(chat.input).to_have_value("Hello")
    expect(chat.questions).to_have_count(0)

    page.request.get(server.login_url(user))
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(chat.errors).to_have_count(0)
    chat.input.press("Enter")
    expect(chat.answers).to_have_text(["OK."])


def test_a_guests_tab_follows_a_sign_in_in_another(visit, server, page, model, user):
    chat = visit(EMBEDDED).ask("Before")
    page.request.get(server.login_url(user))
    with page.expect_response("**/api/sessions/"):
        another_tab(page)
    model.script(call("whoami"))
    chat.ask("After")
    expect(chat.questions).to_have_text(["Before", "After"])
    assert model.results == ['{"username":"customer"}']


def test_each_tab_keeps_its_own_conversation(visit, server, page):
    first = visit(EMBEDDED).ask("First topic")
    second = another_tab(page)
    expect(second.questions).to_have_text(["First topic"])
    second.button("New conversation").click()
    second.ask("Second topic")
    page.goto(server.page(html()))
    expect(first.open().questions).to_have_text(["First topic"])
    first.button("Close chat").first.click()
    second.page.reload()
    expect(second.questions).to_have_text(["Second topic"])
    expect(first.button("Open chat")).to_be_visible()  # with no count of unread messages

    first.open().button("New conversation").click()
    page.reload()
    expect(first.ask("Third topic").questions).to_have_text(["Third topic"])


@pytest.mark.parametrize("sign_in_required", [False, True])
def test_a_reload_keeps_the_draft_after_an_expiry_but_not_after_a_sign_out(
    visit, server, page, user, inbox, sign_in_required
):
    inbox(sign_in_required=sign_in_required)
    page.goto(server.login_url(user))
    chat = visit(TAG).ask("Private question")
    chat.input.fill("Half a thought")
    address = page.url
    page.goto(f"{server.url}/pages/none")  # so that no widget sees the login end
    DjangoSession.objects.all().delete()
    page.goto(address)
    expect(chat.input).to_have_value("Half a thought")
    expect(chat.errors).to_contain_text("signed out")
    expect(chat.questions).to_have_count(0)
    page.reload()
    expect(chat.input).to_have_value("Half a thought")

    page.goto(server.login_url(user))
    page.goto(address)
    expect(chat.questions).to_have_text(["Private question"])
    expect(chat.input).to_have_value("Half a thought")
    page.goto(f"{server.url}/logout/")
    with page.expect_response(lambda response: "not-signed-out" in response.url and response.status == 404):
        page.goto(address)
    chat.next_frames()
    expect(chat.input).to_have_value("")
    assert "Half" not in page.evaluate("JSON.stringify(sessionStorage)")
