import pytest
from django.utils import timezone
from playwright.sync_api import expect

from masheev_django.models import Conversation, Message, Session
from tests.support import Gate, call, say

from .driver import EMBEDDED, Chat, html, init, record, tool, words

KEEP_SOCKETS = """window.sockets = [];
window.WebSocket = class extends WebSocket { constructor(url) { super(url); sockets.push(this) } }"""


def reload_in_mid_answer(chat, model):
    model.script(say(words(0, 50), gate=(gate := Gate(after=20))))
    chat.say("Count")
    expect(chat.answers.last).to_have_text(words(0, 20))
    chat.input.fill("A draft")
    chat.page.reload()
    expect(chat.answers.last).to_have_text(words(0, 20))
    expect(chat.input).to_have_value("A draft")
    gate.release()
    expect(chat.answers.last).to_have_text(words(0, 50))


def test_the_answer_the_draft_and_the_open_panel_survive_a_reload(visit, model):
    reload_in_mid_answer(visit().open(), model)


def test_everything_works_under_wsgi(serve, page, model):
    page.goto(
        serve(wsgi=True).page(html(script=init(tool("look", "context.onProgress('…'); return 'seen'"))))
    )
    chat = Chat(page).open()
    reload_in_mid_answer(chat, model)

    model.script(call("look"), call("send_note", to="sam"), say(words(0, 9), gate=Gate(after=2)))
    chat.say("Look, then tell Sam")
    chat.button("Approve").click()
    expect(chat.answers.last).to_have_text(words(0, 2))
    chat.button("Stop").click()
    expect(chat.log).to_contain_text("Stopped")
    assert model.results == ["seen", '{"sent":"sam"}']


def test_a_dropped_socket_is_replaced_and_catches_up(visit, model, page):
    page.add_init_script(KEEP_SOCKETS)
    model.script(say(words(0, 30), gate=(gate := Gate(after=10))))
    chat = visit(EMBEDDED, record("message"))
    chat.say("Count")
    expect(chat.answers).to_have_text(words(0, 10))
    page.evaluate("sockets[0].close()")
    gate.release()
    expect(chat.answers).to_have_text(words(0, 30))
    chat.ask("Again")
    assert [message["content"] for message in chat.seen("message")] == ["Count", words(0, 30), "Again", "OK."]


def test_a_socket_that_dies_silently_is_noticed_and_its_message_sent(visit, page):
    page.add_init_script(KEEP_SOCKETS)
    page.clock.install()
    chat = visit(EMBEDDED).ask()
    page.evaluate("void (sockets[0].send = () => {})")
    chat.say("Into the void")
    expect(chat.questions).to_have_count(2)
    for _ in ("ping", "no pong"):
        page.clock.fast_forward(9000)
    expect(chat.answers).to_have_count(2)
    assert Message.objects.filter(role="user").count() == 2


def test_a_page_back_from_the_browsers_cache_checks_its_visitor_again(visit, server, page, user, other_user):
    page.goto(server.login_url(user))
    chat = visit(EMBEDDED).ask("Private question")
    chat.input.fill("Private draft")
    page.request.get(server.login_url(other_user))
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    expect(chat.questions).to_have_count(0)
    expect(chat.input).to_have_value("")
    chat.ask("Mine")


def test_a_message_typed_while_the_server_is_down_is_sent_once(serve, page):
    server = serve()
    page.goto(server.page(html(EMBEDDED)))
    chat = Chat(page).ask()
    server.kill()
    chat.say("Anyone there?")
    expect(chat.log).to_contain_text("Will be sent when the connection is back")
    server.restart()
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(chat.answers).to_have_count(2)
    expect(chat.questions).to_have_text(["Hello", "Anyone there?"])
    expect(chat.panel).not_to_contain_text("Reconnecting")
    assert Message.objects.filter(role="user").count() == 2


def test_a_first_message_whose_answer_is_lost_starts_one_conversation(visit, page):
    page.route("**/conversations/?*", lambda route: (route.fetch(), route.abort()), times=1)
    chat = visit(EMBEDDED).ask()
    expect(chat.questions).to_have_count(1)
    assert (Conversation.objects.count(), Message.objects.count()) == (1, 2)


def test_an_unsent_message_survives_a_reload(visit, page):
    page.route("**/conversations/?*", lambda route: route.abort())
    chat = visit(EMBEDDED)
    chat.say("Hello")
    expect(chat.log).to_contain_text("Will be sent")
    page.evaluate("void (window.fetch = () => new Promise(() => {}))")
    page.unroute_all()
    page.reload()
    expect(chat.answers).to_have_text(["OK."])
    expect(chat.questions).to_have_text(["Hello"])


def test_a_session_that_has_ended_is_replaced_unnoticed(visit, server, page, user):
    page.goto(server.login_url(user))
    chat = visit(EMBEDDED, record("error")).ask()
    Session.objects.update(ended=True)
    chat.ask("Again")
    expect(chat.questions).to_have_text(["Hello", "Again"])
    assert chat.seen("error") == []


def test_an_anonymous_conversation_carries_over_at_login(visit, server, page, user):
    chat = visit(EMBEDDED).ask("Before")
    url = page.url
    page.goto(server.login_url(user))
    page.goto(url)
    chat.ask("After")
    expect(chat.questions).to_have_text(["Before", "After"])
    assert "token" not in page.evaluate("JSON.stringify(localStorage)")


def test_the_next_user_of_a_browser_and_a_cached_page_gets_nothing_of_the_last(
    visit, server, page, model, user, other_user
):
    page.goto(server.login_url(user))
    chat = visit(EMBEDDED).ask("Private question")
    chat.input.fill("Private draft")
    url = page.url
    cached = page.request.get(url).text()
    page.goto(f"{server.url}/logout/")
    page.goto(server.login_url(other_user))

    page.add_init_script(
        """const watch = () => {
          const root = document.querySelector("masheev-widget")?.shadowRoot;
          window.leaked ||= /Private/.test(root?.textContent + root?.querySelector("textarea")?.value);
          requestAnimationFrame(watch);
        }; watch()"""
    )
    page.route(url, lambda route: route.fulfill(body=cached, content_type="text/html"))
    page.goto(url)
    expect(chat.greeting).to_be_visible()
    expect(chat.input).to_have_value("")
    model.script(call("whoami"))
    chat.ask("Who am I?")
    assert model.results == ['{"username":"other"}']
    assert not page.evaluate("leaked")
    assert "Private" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


@pytest.mark.parametrize(
    "sabotage",
    [
        "for (const name of ['localStorage', 'sessionStorage'])"
        " Object.defineProperty(window, name, {get() { throw new DOMException('', 'SecurityError') }})",
        "Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }",
    ],
    ids=["forbidden", "full"],
)
def test_the_chat_works_without_storage(visit, page, sabotage):
    page.add_init_script(sabotage)
    chat = visit("require_consent=True").open()
    chat.button("Agree and continue").click()
    chat.ask("One").ask("Two")
    assert Conversation.objects.count() == 1


def test_polling_backs_off_when_the_server_cannot_wait(serve, page, model):
    server = serve(wsgi=True, arguments=["--threads", "1"])
    page.goto(server.page(html()))
    model.script(say("Done.", gate=(gate := Gate())))
    page.evaluate(
        """() => {
          const [realFetch, realTimeout] = [fetch, setTimeout];
          window.steps = "";
          window.fetch = (url, options) => {
            if (/wait=5/.test(url)) steps += "?";
            return realFetch(url, options);
          };
          window.setTimeout = (work, ms) => {
            if (ms >= 125 && ms <= 1000) steps += ".";
            return realTimeout(work, ms);
          };
        }"""
    )
    chat = Chat(page).open()
    chat.say("Hello")
    page.wait_for_function(r"steps.split('?').length > 4")

    assert "??" not in page.evaluate("steps")
    gate.release()
    expect(chat.answers.last).to_have_text("Done.")


@pytest.mark.parametrize("written", [0, 1], ids=["before its first word", "in mid-answer"])
def test_messages_sent_during_an_answer_keep_their_places_after_a_reload(visit, model, page, written):
    model.script(say("A1 goes on", gate=(gate := Gate(after=written))), "A2", "A3")
    chat = visit(EMBEDDED)
    chat.say("Q1")
    gate.wait()
    chat.say("Q2")
    chat.say("Q3")
    chat.until(lambda: Message.objects.filter(role="user").count() == 3)
    gate.release()
    for _ in ("live", "after a reload"):
        expect(chat.log.locator(".row .message")).to_have_text(["Q1", "A1 goes on", "Q2", "A2", "Q3", "A3"])
        page.reload()


def test_a_refused_message_survives_a_reload_and_is_sent_only_when_asked(visit, page):
    page.add_init_script("delete window.WebSocket")
    chat = visit(EMBEDDED).ask()
    refusal = {"code": "rate_limited", "message": "Too quick.", "retryAfter": 30}
    page.route("**/messages/?*", lambda route: route.fulfill(status=429, json=refusal), times=2)
    chat.say("Second")
    chat.say("Third")
    expect(chat.errors).to_have_count(2)
    page.reload()
    expect(chat.questions).to_have_text(["Hello", "Second", "Third"])
    expect(chat.errors.locator("span")).to_have_text(["Too quick."] * 2)
    chat.audit()
    chat.button("Edit").last.click()
    expect(chat.input).to_have_value("Third")
    expect(chat.errors).to_have_count(1)
    chat.button("Try again").click()
    expect(chat.answers).to_have_count(2)
    page.reload()
    expect(chat.questions).to_have_text(["Hello", "Second"])
    expect(chat.input).to_have_value("Third")


def test_a_rating_is_delivered_after_a_lost_connection_or_an_ended_session(visit, server, page, user):
    page.goto(server.login_url(user))
    chat = visit(EMBEDDED).ask()
    ratings = Message.objects.filter(role="assistant").values_list("rating", flat=True)
    page.route("**/rating/*", lambda route: route.abort(), times=2)
    chat.button("Bad answer").click()
    chat.until(lambda: ratings.get() == "down")
    Session.objects.update(expires_at=timezone.now())
    chat.button("Good answer").click()
    chat.until(lambda: ratings.get() == "up")
    Session.objects.update(expires_at=timezone.now())
    chat.button("Earlier conversations").click()
    expect(chat.root.locator(".past")).to_have_count(1)
    expect(chat.panel).not_to_contain_text("Reconnecting")
    expect(chat.errors).to_have_count(0)
