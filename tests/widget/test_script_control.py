from playwright.sync_api import expect

from masheev_django.models import Conversation, Session
from tests.support import Gate, call, say

from .driver import EMBEDDED, Chat, html, init, inline, record, tool

CLIENT = "/static/masheev/client.js"


def test_a_script_can_drive_the_widget(visit, page):
    chat = visit(script=record("ready", "open", "close"))
    page.evaluate("Masheev.setQuestions(['One?']); Masheev.setInputValue('Draft'); Masheev.open()")
    expect(chat.input).to_have_value("Draft")
    expect(chat.button("One?")).to_be_visible()
    page.evaluate("Masheev.toggle()")
    expect(chat.panel).to_be_hidden()
    page.evaluate("Masheev.hide()")
    expect(chat.button("Open chat")).to_be_hidden()
    page.evaluate("Masheev.show()")
    expect(chat.button("Open chat")).to_be_visible()

    page.evaluate(
        "const unwanted = () => seen.push(['off']);"
        "Masheev.on('open', unwanted); Masheev.off('open', unwanted)"
    )
    page.evaluate("Masheev.sendMessage('Hello')")
    expect(chat.answers).to_have_text("OK.")
    page.evaluate("Masheev.resetConversation()")
    expect(chat.questions).to_have_count(0)
    page.evaluate("Masheev.close()")
    assert sorted(name for name, _ in page.evaluate("seen")) == ["close", "close", "open", "open", "ready"]
    assert page.evaluate("new Promise(done => Masheev.on('ready', inbox => done(inbox.id)))") == "default"


def test_destroy_removes_the_widget_and_its_socket_until_init(visit, page):
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    chat = visit(EMBEDDED).ask()
    page.evaluate("Masheev.destroy()")
    expect(chat.panel).to_have_count(0)
    chat.until(sockets[0].is_closed)
    page.evaluate("void Masheev.init()")
    expect(chat.answers).to_have_text("OK.")


def test_scripts_before_the_tag_and_modules_configure_the_same_widget(visit, model):
    early = "(window.Masheev ||= []).push(m => { m.init({greeting: 'Early'}); m.sendMessage('Hello') })"
    module = f"""import {{ init, on }} from "{CLIENT}";
      on("message", message => document.title = message.content);
      init({{instructions: "From a module.", tools: [{tool("look")}]}});"""
    chat = visit(before=inline(early) + inline(module, 'type="module"'))
    expect(chat.greeting).to_have_text("Early")
    expect(chat.page).to_have_title("OK.")
    assert "look" in model.offered
    assert "From a module." in str(model.requests[-1])
    assert Session.objects.count() == 1


def test_the_headless_client_chats_with_no_widget(server, page, model):
    module = f"""import {{ init, on }} from "{CLIENT}";
      on("turn", turn => document.title = turn.content);
      const {{ sendMessage }} = init({{tools: [{tool("look")}]}});
      sendMessage("Hello");"""
    model.script(call("look"), "Seen.")
    page.goto(server.page(html(None, before=inline(module, 'type="module"'))))
    expect(page).to_have_title("Seen.")
    assert model.results == ["done"]
    assert page.evaluate("[document.body.children.length, window.Masheev ?? null]") == [1, None]


def test_answers_that_come_while_closed_are_counted_until_read(visit, model, page):
    model.script("Read.", say("Unread.", gate=(gate := Gate())))
    chat = visit(script=record("unreadCount")).open().ask(answer="Read.")
    chat.say("Again")
    chat.input.press("Escape")
    gate.release()
    launcher = chat.button("Open chat. Unread messages: 1")
    expect(launcher).to_be_visible()
    page.reload()
    launcher.click()
    expect(chat.answers).to_have_text(["Read.", "Unread."])
    assert chat.seen("unreadCount") == [1, 0]


def test_init_outranks_the_tag_which_outranks_the_inbox(visit, inbox, page):
    inbox(agent_name="Inbox", greeting="Inbox", placeholder="Inbox", position="left", privacy_url="/privacy/")
    tag = 'greeting="Tag" placeholder="Tag" accent_color="#ffd400" color_scheme="dark" questions="One?"'
    styles = (
        "<style>masheev-widget { --masheev-radius: 3px } masheev-widget::part(header) { color: red }</style>"
    )
    chat = visit(tag, "Masheev.init({placeholder: 'Init'})", head=styles).open()
    expect(page.get_by_role("dialog", name="Inbox")).to_have_css("background-color", "rgb(24, 25, 29)")
    expect(chat.greeting).to_have_text("Tag")
    expect(chat.input).to_have_attribute("placeholder", "Init")
    expect(chat.root.get_by_role("link", name="Privacy policy")).to_be_visible()
    expect(chat.panel).to_have_css("left", "20px")
    expect(chat.panel).to_have_css("border-radius", "3px")
    expect(chat.root.locator("[part=header]")).to_have_css("color", "rgb(255, 0, 0)")
    chat.button("One?").click()
    expect(chat.questions).to_have_css("background-color", "rgb(255, 212, 0)")
    expect(chat.questions).to_have_css("color", "color(srgb-linear 0 0 0)")
    page.evaluate("void Masheev.init({hideHeader: true})")
    expect(chat.root.locator("[part=header] > *")).to_have_accessible_name("Close chat")


def test_nothing_is_sent_before_consent_which_a_page_cannot_waive(visit, inbox, page):
    inbox(require_consent=True)
    chat = visit("require_consent=False")
    page.evaluate("void Masheev.sendMessage('Hello')")
    expect(chat.button("Agree and continue")).to_be_visible()
    expect(chat.input).to_be_hidden()
    assert not Session.objects.exists()
    chat.button("Agree and continue").click()
    expect(chat.answers).to_have_text("OK.")
    page.reload()
    chat.ask("Again")
    assert Conversation.objects.count() == 1


def test_consent_is_not_inherited_by_the_browsers_next_user(visit, server, page, user, other_user):
    page.goto(server.login_url(user))
    chat = visit(f"{EMBEDDED} require_consent=True")
    chat.button("Agree and continue").click()
    chat.ask().button("New conversation").click()
    page.goto(server.login_url(other_user))
    visit(f"{EMBEDDED} require_consent=True", "Masheev.sendMessage('Hi')")
    expect(chat.button("Agree and continue")).to_be_visible()
    assert Conversation.objects.count() == 1


def test_an_error_that_nobody_handles_goes_to_the_console(visit, page):
    with page.expect_console_message(lambda message: "Two tools are named twin" in message.text):
        chat = visit(EMBEDDED, init(tool("twin"), tool("twin")))
    chat.ask()


def test_a_prompt_input_opens_into_a_chat_and_back(visit):
    chat = visit('mode="prompt-input"')
    expect(chat.input).to_be_visible()
    assert chat.panel.bounding_box()["height"] < 70
    chat.ask()
    expect(chat.input).to_be_focused()
    chat.button("Close chat").click()
    expect(chat.answers).to_be_hidden()
    expect(chat.open().answers).to_be_visible()


def test_an_embedded_chat_wins_over_the_base_templates_launcher(visit):
    chat = visit(EMBEDDED, before="{% masheev_widget %}").ask()
    expect(chat.panel).to_have_count(1)


def test_an_inbox_that_is_off_or_unknown_shows_no_launcher(server, new_page, inbox):
    inbox(enabled=False)
    for tag, event in [("", "ready"), ('"missing"', "error")]:
        chat = Chat(new_page())
        chat.page.goto(server.page(html(tag, record(event))))
        chat.page.wait_for_function("seen.length")
        chat.next_frames()
        expect(chat.button("Open chat")).to_be_hidden()
    assert "no inbox 'missing'" in chat.page.evaluate("seen[0][1].message")


def test_a_message_abandoned_at_the_consent_step_is_not_sent_later(visit):
    chat = visit('mode="prompt-input" require_consent=True')
    chat.say("Abandoned")
    expect(chat.button("Agree and continue")).to_be_visible()
    chat.button("Close chat").click()
    expect(chat.input).to_have_value("Abandoned")
    chat.say("Meant")
    chat.button("Agree and continue").click()
    expect(chat.answers).to_have_text(["OK."])
    expect(chat.questions).to_have_text(["Meant"])
