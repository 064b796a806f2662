from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from masheev_django import decide_approval
from masheev_django.engine.flows import handoff
from masheev_django.models import Approval, Conversation, Message
from tests.site.models import Entry
from tests.support import Gate, call, fail, say, wait_until

from .driver import EMBEDDED, Chat, html, words


def decide_as_staff(staff, **decision):
    with ThreadPoolExecutor() as pool:  # Playwright's event loop is running in this thread
        pool.submit(decide_approval, Approval.objects.get(), by=staff, **decision).result()


def test_a_page_whose_visitor_never_chatted_asks_for_little_and_stores_no_cookie(page, visit, server):
    requests = []
    page.on("request", lambda request: requests.append(request.url.removeprefix(server.url)))
    page.on("websocket", lambda socket: requests.append(socket.url))
    chat = visit().open()
    expect(chat.greeting).to_be_visible()
    page.reload()
    expect(chat.greeting).to_be_visible()
    page.wait_for_load_state("networkidle")
    assert {path for path in requests if not path.startswith(("/pages/", "/favicon"))} == {
        "/static/masheev/widget.js",
        "/masheev/api/inboxes/default/",
    }
    assert page.context.cookies() == []


def test_stop_keeps_the_partial_answer_and_the_chat_goes_on(visit, model):
    model.script(say(words(0, 9), gate=(gate := Gate(after=3))))
    chat = visit(EMBEDDED)
    chat.say("Count")
    expect(chat.answers).to_have_text(words(0, 3))
    chat.button("Stop").click()
    expect(chat.log).to_contain_text("Stopped")
    wait_until(lambda: gate.abandoned)
    chat.ask("Go on")
    expect(chat.answers).to_have_text([words(0, 3), "OK."])


def test_a_failed_answer_is_tried_again_without_doubling_its_text(visit, model):
    model.default = say("Half of", cut=True)
    chat = visit(EMBEDDED)
    chat.say("Hello")
    expect(chat.errors).to_contain_text("The assistant")
    model.default = "The whole answer."
    chat.button("Try again").click()
    expect(chat.answers).to_have_text(["The whole answer."])
    expect(chat.errors).to_have_count(0)


def test_a_message_refused_for_speed_says_how_long_to_wait_and_is_kept(serve, page):
    page.goto(serve(MASHEEV={"LIMITS": {"MESSAGES_PER_MINUTE": 1, "MESSAGE_CHARS": 20}}).page(html(EMBEDDED)))
    chat = Chat(page).ask()
    chat.say("x" * 21)
    expect(chat.errors).to_contain_text("The limit is 20 characters")
    expect(chat.input).to_have_value("x" * 21)
    # A new minute may begin between any two of these, but not twice.
    chat.say("Second")
    chat.say("Third")
    expect(chat.errors.last).to_contain_text("too quickly. Please wait a moment. You can try again in ")
    expect(chat.questions).to_have_count(3)
    expect(chat.button("Try again").last).to_be_visible()


def test_an_approval_says_what_will_happen_and_then_how_it_ended(visit, model, page):
    model.script(call("send_note", to="sam"), "Sent.", call("send_note", to="kim"), "I sent it!")
    model.script(call("send_note", to="lee"))
    chat = visit(EMBEDDED)
    chat.say("Tell Sam")
    expect(chat.approvals).to_contain_text("Send a note to sam?")
    chat.button("Approve").dblclick()
    expect(chat.answers).to_have_text(["Sent."])
    chat.say("Tell Kim")
    chat.button("Decline").click()
    expect(chat.answers).to_have_count(2)
    chat.say("Tell Lee")
    expect(chat.button("Approve")).to_be_visible()
    chat.ask("yes, but not Lee")

    for _ in ("live", "after a reload"):
        endings = ["Approved · Done", "Declined. Nothing was done.", "Cancelled. Nothing was done."]
        expect(chat.approvals).to_contain_text(endings)
        expect(chat.button("Approve")).to_have_count(0)
        page.reload()
    assert [entry.data for entry in Entry.objects.all()] == [{"to": "sam"}]


def test_a_staff_approval_has_no_buttons_and_shows_the_reason(visit, server, page, model, user, admin_user):
    model.script(call("grant_credit", amount=5))
    page.goto(server.login_url(user))
    chat = visit(EMBEDDED)
    chat.say("Credit, please")
    expect(chat.approvals).to_contain_text("Waiting for our team to approve")
    expect(chat.button("Approve")).to_have_count(0)
    decide_as_staff(admin_user, approved=False, reason="Too soon.")
    expect(chat.approvals).to_contain_text("Declined. Nothing was done.Too soon.")


def test_a_server_tool_shows_its_progress_and_its_failure(visit, model):
    model.script(call("broken"), call("slow"))
    chat = visit(EMBEDDED)
    chat.say("Go")
    expect(chat.tools).to_contain_text(["Broken · Failed", "Waiting"])


def test_a_rating_is_stored_and_can_be_taken_back(visit, page):
    chat = visit(EMBEDDED).ask()
    ratings = Message.objects.filter(role="assistant").values_list("rating", flat=True)
    chat.button("Bad answer").click()
    wait_until(lambda: ratings.get() == "down")
    page.reload()
    expect(chat.button("Bad answer")).to_have_attribute("aria-pressed", "true")
    chat.button("Bad answer").click()
    wait_until(lambda: not ratings.get())


def test_a_comment_goes_with_its_rating(visit, page):
    chat = visit(EMBEDDED).ask()
    rated = Message.objects.filter(role="assistant").values_list("rating", "rating_comment")
    box = chat.root.get_by_role("textbox", name="Tell us why")
    expect(box).to_have_count(0)
    chat.button("Good answer").click()
    box.fill("Too vague")
    chat.button("Bad answer").click()
    wait_until(lambda: rated.get() == ("down", ""))
    chat.audit()
    box.press("Enter")
    expect(chat.log).to_contain_text("Thank you for your comment.")
    expect(chat.button("Bad answer")).to_be_focused()
    wait_until(lambda: rated.get() == ("down", "Too vague"))
    chat.button("Good answer").click()
    wait_until(lambda: rated.get() == ("up", ""))


def test_earlier_conversations_are_listed_and_reopened(visit, model):
    chat = visit(EMBEDDED).ask("First topic")
    chat.button("New conversation").click()
    expect(chat.questions).to_have_count(0)
    chat.ask("Second topic")
    chat.button("Earlier conversations").click()
    expect(chat.root.locator(".past")).to_contain_text(["Second topic", "First topic"])
    chat.root.get_by_role("button", name="First topic").click()
    chat.ask("More")
    expect(chat.questions).to_have_text(["First topic", "More"])
    assert "Second topic" not in str(model.requests[-1])


def test_a_person_takes_over_and_hands_back(visit, inbox, admin_user):
    inbox(handoff_allowed=True)
    chat = visit(EMBEDDED).ask()
    chat.button("Talk to a person").click()
    expect(chat.log).to_contain_text("Waiting for someone from our team")
    handoff.reply_as_staff(Conversation.objects.get().pk, admin_user, "I am <b>here</b>.")
    expect(chat.root.locator("[part~=staff]")).to_have_text("I am <b>here</b>.")
    handoff.hand_back(Conversation.objects.get().pk)
    expect(chat.log).to_contain_text("You are talking to the assistant again")
    chat.ask("Thanks")


def test_a_deleted_conversation_starts_afresh(visit, page):
    chat = visit(EMBEDDED).ask("Old")
    Conversation.objects.all().delete()
    chat.ask("New")
    expect(chat.questions).to_have_text(["New"])
    Conversation.objects.all().delete()
    page.reload()
    expect(chat.greeting).to_be_visible()
    expect(chat.questions).to_have_count(0)


def test_an_inbox_that_wants_a_sign_in_says_so(visit, inbox):
    inbox(sign_in_required=True)
    chat = visit(EMBEDDED)
    chat.input.fill("Hel")
    expect(chat.errors).to_have_text("Please sign in to chat.")


def test_switching_the_inbox_off_for_a_while_loses_nothing(visit, inbox, model):
    model.script(fail(400), fail(400))
    chat = visit(EMBEDDED)
    chat.say("First")
    expect(chat.errors).to_be_visible()
    inbox(enabled=False)
    chat.say("Second")
    expect(chat.log).to_contain_text("The assistant is switched off.")
    inbox(enabled=True)
    chat.button("Try again").first.click()
    expect(chat.answers).to_have_text(["OK."])
    expect(chat.questions).to_have_text(["First", "Second"])


def test_an_inbox_that_is_switched_off_in_mid_chat_says_so_until_it_is_on_again(visit, inbox, page):
    chat = visit(EMBEDDED).ask()
    inbox(enabled=False)
    with page.expect_response(lambda response: "/events/" in response.url and response.status == 403):
        chat.say("Second")
    chat.button("Edit").click()
    expect(chat.errors).to_have_text("The assistant is switched off.")
    expect(chat.panel).not_to_contain_text("Reconnecting")
    inbox(enabled=True)
    expect(chat.errors).to_have_count(0)
    expect(chat.input).to_have_value("Second")


def test_a_failed_answer_is_not_offered_again_while_a_person_has_the_chat(visit, inbox, model):
    inbox(handoff_allowed=True)
    model.script(fail(400), fail(400))
    chat = visit(EMBEDDED)
    chat.say("Hello")
    expect(chat.button("Try again")).to_be_visible()
    chat.button("Talk to a person").click()
    expect(chat.errors).to_have_count(0)
    chat.button("Go back to the assistant").click()
    chat.button("Try again").click()
    expect(chat.answers).to_have_text(["OK."])


def test_a_request_that_waits_for_staff_can_be_withdrawn(visit, server, page, model, user):
    model.script(call("grant_credit", amount=5), "Withdrawn.")
    page.goto(server.login_url(user))
    chat = visit(EMBEDDED)
    chat.say("Credit, please")
    expect(chat.button("Withdraw request")).to_be_visible()
    chat.audit()
    chat.button("Withdraw request").click()
    expect(chat.approvals).to_have_text("Grant creditCancelled. Nothing was done.")
    expect(chat.answers).to_have_text(["Withdrawn."])
    assert (Approval.objects.get().state, Entry.objects.count()) == ("cancelled", 0)


@pytest.mark.parametrize("news", ["decision", "reply"])
def test_what_staff_do_in_another_conversation_gets_a_badge(
    visit, server, page, model, inbox, user, admin_user, news
):
    inbox(handoff_allowed=True)
    page.goto(server.login_url(user))
    chat = visit().open()
    if news == "decision":
        model.script(call("grant_credit", amount=5))
        chat.say("First topic")
    else:
        chat.ask("First topic").button("Talk to a person").click()
    expect(chat.log).to_contain_text("Waiting for")
    waiting = Conversation.objects.get().pk
    chat.button("New conversation").click()
    chat.ask("Second topic").input.press("Escape")
    with page.expect_response("**/conversations/?pageSize=100"):
        page.reload()
    chat.next_frames()
    expect(chat.button("Open chat")).to_be_visible()

    if news == "decision":
        decide_as_staff(admin_user, approved=True)
    else:
        handoff.reply_as_staff(waiting, admin_user, "OK.")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # which spares the timer's wait
    chat.button("Open chat. Unread messages: 1").click()
    chat.audit()
    chat.button("Earlier conversations. Unread messages: 1").click()
    chat.root.get_by_role("button", name="New activity").click()
    expect(chat.questions).to_have_text(["First topic"])
    expect(chat.root.locator("[part=badge]")).to_have_count(0)


def test_a_conversation_is_deleted_after_asking(visit, page):
    chat = visit(EMBEDDED).ask("First topic")
    chat.button("New conversation").click()
    chat.ask("Second topic").button("Earlier conversations").click()
    rows, titles = chat.root.locator(".past bdi"), Conversation.objects.values_list("title", flat=True)
    chat.button("Delete conversation").last.click()
    chat.button("Cancel").click()
    chat.button("Delete conversation").first.click()
    page.route("**/conversations/*/", lambda route: route.abort(), times=1)
    chat.button("Delete").click()
    expect(chat.errors).to_have_text("Something went wrong.")
    chat.audit()
    assert titles.count() == 2
    chat.button("Delete").click()
    expect(rows).to_have_text(["First topic"])
    assert list(titles) == ["First topic"]
    expect(chat.panel).to_be_focused()
    chat.button("Back").click()
    expect(chat.ask("Third topic").questions).to_have_text(["Third topic"])
