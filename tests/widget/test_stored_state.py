"""What version 0.1.0 of the widget left in a browser is picked up."""

import json

from playwright.sync_api import expect

from tests.api.client import PICK
from tests.support import call

from .driver import Chat, html, record

# As that widget wrote them, when its page closed with a tool running and a message undelivered.
KEY = "masheev:http://127.0.0.1:37941/masheev/default"
LOCAL_STORAGE = (
    '{"consent":true,"visitorId":"8b23c682aa6172ca8de436d4d14d2dd7","signedIn":false,'
    '"token":"mshs_w2kxl5UOgQRb47ywVj07XqieYxpc8TeAxQR4nc8dM3U",'
    '"conversationId":"595008fa-461a-4107-8931-6e1136baa618",'
    '"read":["595008fa-461a-4107-8931-6e1136baa618",3]}'
)
SESSION_STORAGE = (
    '{"open":"chat-widget","visitorId":"8b23c682aa6172ca8de436d4d14d2dd7","signedIn":false,"draft":"A draft",'
    '"letters":[{"frame":{"type":"message","content":"Unsent",'
    '"clientMessageId":"3118671372-49041878-491653162-2894987650"},'
    '"thread":{"id":"595008fa-461a-4107-8931-6e1136baa618"},"onSocket":false},'
    '{"frame":{"type":"action:result","invocationId":"e10f454d-6414-4e00-a2b5-88447796f1c9",'
    '"interrupted":true},"thread":{"id":"595008fa-461a-4107-8931-6e1136baa618"},'
    '"token":"mshs_w2kxl5UOgQRb47ywVj07XqieYxpc8TeAxQR4nc8dM3U"}]}'
)


def open_with(page, server, model, **stored):
    """Plays the recorded conversation again, and opens a page whose storage has this server's ids."""
    model.script("An answer.", call("pick"))
    visitor = server.visitor(tools=[PICK])
    visitor.say("Before")
    issued = {
        "e10f454d-6414-4e00-a2b5-88447796f1c9": visitor.say("Pick")["pendingAction"]["executionId"],
        "595008fa-461a-4107-8931-6e1136baa618": visitor.conversation_id,
        "8b23c682aa6172ca8de436d4d14d2dd7": visitor.session["visitorId"],
        "mshs_w2kxl5UOgQRb47ywVj07XqieYxpc8TeAxQR4nc8dM3U": visitor.token,
        "http://127.0.0.1:37941": server.url,
    }
    script = "".join(f"{area}.setItem(...{json.dumps([KEY, value])});" for area, value in stored.items())
    for recorded, now in issued.items():
        script = script.replace(recorded, now)
    page.add_init_script(script)
    page.goto(server.page(html("require_consent=True", record("frame", "unreadCount"))))
    return Chat(page), visitor


def test_the_conversation_the_draft_and_what_was_undelivered_are_picked_up(page, server, model):
    chat, visitor = open_with(page, server, model, localStorage=LOCAL_STORAGE, sessionStorage=SESSION_STORAGE)
    expect(chat.answers).to_have_text(["An answer.", "OK."])
    expect(chat.questions).to_have_text(["Before", "Pick", "Unsent"])
    expect(chat.input).to_have_value("A draft")
    expect(chat.input).to_be_visible()  # the panel is open, and consent is not asked for again
    transcript = visitor.transcript()
    assert [message["content"] for message in transcript["messages"]][-2:] == ["Unsent", "OK."]
    assert [tool["state"] for tool in transcript["tools"]] == ["unknown"]


def test_a_new_tab_knows_what_had_been_read(page, server, model):
    chat, visitor = open_with(page, server, model, localStorage=LOCAL_STORAGE)
    visitor.say("From elsewhere")
    chat.until(lambda: any(each["frame"].get("content") == "OK." for each in chat.seen("frame")))
    assert chat.seen("unreadCount") == [1]
