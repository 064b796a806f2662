"""The main flows, in the system's Firefox."""

import pytest
from django.contrib.sessions.models import Session as DjangoSession

from masheev_django.models import Message
from tests.support import Gate, call, say, wait_until
from tests.support.firefox import ENTER, Firefox, Tab

from .driver import DOCUMENT, EMBEDDED, PACKAGES, html, init, tool, words
from .forms import FORM, VALUES, fill

pytestmark = pytest.mark.browser

QUESTIONS, ANSWERS = "[part~=message].user", "[part~=message].assistant"
ERRORS, INPUT = "[part~=error]", "textarea[part~=input]"
TAG = f'{EMBEDDED} sign_in_url="/login-as/customer/"'
STRICT = (
    "default-src 'none'; script-src 'nonce-abc'; style-src 'nonce-abc'; connect-src 'self'; img-src 'self'"
)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with Firefox(tmp_path_factory.mktemp("firefox")) as running:
        yield running


@pytest.fixture
def new_tab(firefox):
    """Opens tabs that share cookies and storage with each other, and with no other test."""
    profile = firefox.send("browser.createUserContext")["userContext"]
    firefox.errors.clear()
    yield lambda url: Tab(firefox, profile).goto(url)
    firefox.send("browser.removeUserContext", userContext=profile)
    assert not firefox.errors


def test_an_answer_streams_under_a_strict_policy_and_survives_a_reload(server, model, new_tab):
    template = '{% with csp_nonce="abc" %}' + html() + "{% endwith %}"
    tab = new_tab(server.page(template, {"Content-Security-Policy": STRICT}))
    tab.evaluate("addEventListener('securitypolicyviolation', event => window.violated = event.blockedURI)")
    model.script(DOCUMENT, say(words(0, 20), gate=(gate := Gate(after=5))))
    tab.click("button", "Open chat")
    tab.say("Hello")
    tab.expect(f"{ANSWERS} th", "Name", "Price")
    tab.expect(f"{ANSWERS} blockquote", "quoted")
    tab.say("Count")
    tab.expect(ANSWERS, "Title", words(0, 5))
    assert tab.evaluate("window.violated") is None
    tab.reload()
    gate.release()
    tab.expect(ANSWERS, "Title", words(0, 20))
    tab.evaluate(f"void (() => {{ {(PACKAGES / 'axe-core/axe.min.js').read_text()} }}).call(window)")
    assert (
        tab.evaluate("axe.run('masheev-widget').then(found => found.violations.map(each => each.id))") == []
    )


def test_stopping_answering_again_rating_and_earlier_conversations(server, model, new_tab):
    model.script(say(words(0, 20), gate=Gate(after=5)), "Again.")
    tab = new_tab(server.page(html(EMBEDDED)))
    tab.say("Count")
    tab.expect(ANSWERS, words(0, 5))
    tab.click("button", "Stop")
    tab.click("button", "Answer again")
    tab.expect(ANSWERS, "Again.")
    tab.click("button", "Good answer")
    wait_until(Message.objects.filter(rating="up").exists)
    tab.click("button", "New conversation")
    tab.expect(QUESTIONS)
    tab.click("button", "Earlier conversations")
    tab.click(".past")
    tab.expect(ANSWERS, "Again.")


@pytest.mark.parametrize("script", ["", "delete window.WebSocket;"], ids=["socket", "polling"])
def test_an_approval_and_a_client_tool_with_a_card(server, model, new_tab, script):
    card = "return {success: true, data: 'added', components: {card: {title: args.item}}}"
    model.script(call("send_note", to="sam"), call("add", item="Kettle"), "Done.")
    tab = new_tab(server.page(html(EMBEDDED, script + init(tool("add", card)))))
    tab.say("Go")
    tab.click("button", "Approve")
    tab.expect("[part~=card]", "Kettle")
    tab.expect(ANSWERS, "Done.")
    assert model.results == ['{"sent":"sam"}', "added"]


def test_two_tabs_follow_a_sign_in_and_a_sign_out(server, model, new_tab, user):
    address = server.page(html(TAG))
    first = new_tab(address)
    first.say("Before")
    first.expect(ANSWERS, "OK.")
    second = new_tab(server.login_url(user)).goto(address)
    second.expect(QUESTIONS, "Before")
    model.script(call("whoami"))
    first.say("Private")
    first.expect(ANSWERS, "OK.", "OK.")
    assert model.results == ['{"username":"customer"}']
    first.type("Private draft")
    second.activate().expect(QUESTIONS, "Before", "Private")

    second.evaluate("fetch('/logout/').then(() => {})")
    for tab in (first, second):
        tab.activate().expect(ERRORS, "You have been signed out.")
        tab.expect(QUESTIONS)
        tab.expect(INPUT, "")
        assert "Private" not in tab.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_two_tabs_keep_their_drafts_when_the_login_expires(server, new_tab, user):
    address = server.page(html(TAG))
    first = new_tab(server.login_url(user)).goto(address)
    first.say("Private")
    first.expect(ANSWERS, "OK.")
    second = new_tab(address)
    second.expect(ANSWERS, "OK.")
    second.type("Two")
    first.type("One")
    DjangoSession.objects.all().delete()
    first.evaluate("dispatchEvent(new Event('focus'))")
    for tab, draft in ((first, "One"), (second, "Two")):
        tab.activate().expect(ERRORS, "You have been signed out.")
        tab.expect(QUESTIONS)
        tab.expect(INPUT, draft)

    first.activate().goto(server.login_url(user)).goto(address)
    first.expect(QUESTIONS, "Private")
    first.expect(INPUT, "One")
    first.type(ENTER)
    second.activate().expect(QUESTIONS, "Private", "One")
    second.expect(INPUT, "Two")


def test_one_message_opens_another_page_and_fills_its_form(server, model, new_tab, page_tools):
    server.page(html(script=init(tool("there")), before=FORM), path="form")
    model.script(call("open_page", url="/pages/form"), call("read_page"), fill(VALUES), "Check it.")
    tab = new_tab(server.page(html()))
    tab.click("button", "Open chat")
    tab.say("Send it to Ana")
    tab.click("button", "Approve")
    tab.expect("[part~=approval]", "Done", "Ana")
    tab.click("button", "Approve")
    tab.expect(ANSWERS, "Check it.")
    assert "there" in str(model.requests[1]["tools"]) and "notFilled" not in model.results[2]
    tab.expect("#id_name, #id_country, [name=speed]:checked", "Ana", "pt", "2")
    tab.click("button", "Undo")
    tab.expect("#id_name, #id_country, [name=speed]:checked", "Sam", "ie", "1")
