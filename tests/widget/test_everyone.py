"""Keyboards, input methods, screen readers, phones and other languages."""

import pytest
from playwright.sync_api import expect

from tests.support import call, fail, say

from .driver import DOCUMENT, EMBEDDED, PACKAGES, PHONE, Chat, html, init, tool, words

AXE = (PACKAGES / "axe-core/axe.min.js").read_text
CARD = """return {success: true, components: {quickReplies: [{label: "More", value: "More"}],
  card: {title: "Title", subtitle: "Subtitle", fields: [{label: "Label", value: "Value"}]}}}"""


@pytest.mark.parametrize("mode", ["chat-widget", "embedded", "prompt-input"])
def test_axe_finds_no_violation_in_either_scheme(server, new_page, model, inbox, mode):
    inbox(questions=["One?"], privacy_url="/privacy/", handoff_allowed=True, require_consent=True)
    page = new_page(reduced_motion="reduce", viewport={"width": 900, "height": 1700})
    # Tall enough for every message to be in view, since axe skips what is scrolled away.
    styles = """<style>:root { color-scheme: light dark; background: Canvas; --masheev-height: 1400px }
      masheev-widget { height: 1400px }</style>"""
    page.goto(
        server.page(
            html(f'mode="{mode}"', init(tool("show", CARD)), head=styles, before="<main><h1>Shop</h1>")
        )
    )
    page.evaluate(AXE())
    chat = Chat(page)

    def audit():
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
            assert [(scheme, each["id"], each["nodes"][0]["failureSummary"]) for each in found] == []

    expect(chat.root.get_by_role("button").first).to_be_visible()
    audit()
    model.script(call("show"), call("broken"), DOCUMENT, call("send_note", to="sam"), fail(400), fail(400))
    page.evaluate("void Masheev.sendMessage('Hello')")
    expect(chat.button("Agree and continue")).to_be_visible()
    audit()
    chat.button("Agree and continue").click()
    expect(chat.button("More")).to_be_visible()
    chat.say("Tell Sam")
    expect(chat.button("Approve")).to_be_visible()
    audit()
    chat.button("Approve").click()
    expect(chat.errors).to_be_visible()
    audit()
    chat.button("Earlier conversations").click()
    expect(chat.root.locator(".past")).to_be_visible()
    audit()


def test_an_answer_is_announced_once_and_its_approval_works_by_keyboard(visit, model, page):
    model.script(say(words(0, 200), calls=[("send_note", {"to": "sam"})], delay=0.002), "Sent.")
    chat = visit()
    expect(chat.button("Open chat")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("Count\n")
    expect(chat.announcements).to_have_text(
        [f"Assistant: {words(0, 200)}", "Your approval is needed: Send a note to sam?"]
    )
    expect(chat.log).to_have_attribute("aria-live", "off")

    expect(chat.button("Approve")).to_be_visible()
    page.keyboard.press("Shift+Tab")
    expect(chat.button("Approve")).to_be_focused()
    page.keyboard.press("Enter")
    expect(chat.announcements.last).to_have_text("Assistant: Sent.")
    expect(chat.input).to_be_focused()
    page.keyboard.press("Escape")
    expect(chat.button("Open chat")).to_be_focused()

    page.reload()
    expect(chat.open().answers).to_have_count(2)
    expect(chat.announcements).to_have_count(0)


def test_enter_that_ends_a_composition_sends_nothing(visit, model):
    chat = visit(EMBEDDED)
    chat.input.fill("こんにちは")
    chat.input.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    chat.input.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    chat.input.press("Shift+Enter")
    expect(chat.input).to_have_value("こんにちは\n")
    chat.input.press("Enter")
    expect(chat.answers).to_have_text("OK.")
    expect(chat.questions).to_have_text(["こんにちは"])


def test_a_phone_gets_the_whole_screen_less_its_keyboard(server, new_page, model):
    page = new_page(**PHONE, reduced_motion="reduce")
    page.goto(server.page(html(before='<a href="#">The page</a>')))
    model.script(say(["line\n\n" * 40 + "Last"]))
    chat = Chat(page).open().ask(answer="Last")
    whole = {"x": 0, "y": 0, **PHONE["viewport"]}
    assert chat.panel.bounding_box() == whole

    def shrink(**viewport):
        """As iOS does, leaving the layout viewport alone."""
        page.evaluate(
            """values => {
              for (const [name, value] of Object.entries(values))
                Object.defineProperty(visualViewport, name, {value, configurable: true});
              visualViewport.dispatchEvent(new Event("resize"));
            }""",
            viewport,
        )
        chat.next_frames()

    shrink(height=400, offsetTop=100)
    for part in (chat.input, chat.button("Send"), chat.answers.get_by_text("Last")):
        box = part.bounding_box()
        assert 100 <= box["y"] <= 500 - box["height"]
    shrink(height=780, offsetTop=0)
    assert chat.panel.bounding_box() == whole

    chat.button("Send").focus()
    page.keyboard.press("Tab")
    expect(chat.button("Earlier conversations")).to_be_focused()
    expect(chat.panel).to_have_css("transition-duration", "0s")


def test_arabic_is_translated_and_runs_right_to_left(visit, model):
    model.script(fail(400), fail(400))
    chat = visit(EMBEDDED, language="ar")
    chat.root.get_by_role("textbox", name="الرسالة").fill("مرحبًا")
    chat.button("إرسال").click()
    expect(chat.errors).to_contain_text("تعذّر على المساعد الإجابة")
    assert chat.questions.bounding_box()["x"] < chat.greeting.bounding_box()["x"]


def test_a_wide_table_scrolls_on_a_phone_and_a_narrow_one_fits(server, new_page, model):
    page = new_page(**PHONE, reduced_motion="reduce")
    page.goto(server.page(html()))
    cell = "| Good for two or three cups of tea "
    model.script("\n\n".join(f"{'| In stock ' * n}|\n{'|---' * n}|\n{cell * n}|" for n in (5, 2)))
    tables = Chat(page).open().ask(answer="Good").answers.locator(".table")
    assert tables.evaluate_all("all => all.map(one => one.scrollWidth > one.clientWidth)") == [True, False]
    assert tables.locator("td").first.bounding_box()["height"] < 4 * 20
