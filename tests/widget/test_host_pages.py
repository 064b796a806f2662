"""Pages that make life hard for a widget."""

import pytest
from playwright.sync_api import expect

from tests.support import Gate, call, say

from .driver import EMBEDDED, PACKAGES, PHONE, Chat, html, init, inline, record, script_at, tool, words

LIBRARIES = {
    "htmx": "htmx.org/dist/htmx.min.js",
    "turbo": "@hotwired/turbo/dist/turbo.es2017-umd.js",
}


def library(server, name):
    return f'<script src="{script_at(server, (PACKAGES / LIBRARIES[name]).read_text())}"></script>'


@pytest.mark.parametrize(
    "policy",
    [
        "default-src 'self'",
        "default-src 'none'; script-src 'nonce-abc'; style-src 'nonce-abc'; connect-src 'self';"
        " img-src 'self'; require-trusted-types-for 'script'",
    ],
    ids=["self", "nonce"],
)
def test_a_strict_policy_is_never_violated(server, page, model, policy):
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    page.add_init_script(
        "window.violations = [];"
        "addEventListener('securitypolicyviolation', e => violations.push(e.violatedDirective))"
    )
    template = '{% with csp_nonce="abc" %}' + html() + "{% endwith %}"
    page.goto(server.page(template, {"Content-Security-Policy": policy}))
    model.script("| a |\n|--:|\n| fish &amp; chips &#8364; |")
    chat = Chat(page).open().ask(answer="fish & chips €")
    expect(chat.panel).to_have_css("position", "fixed")
    assert page.evaluate("violations") == []
    assert [socket.is_closed() for socket in sockets] == [False]


@pytest.mark.parametrize("name", LIBRARIES)
def test_swapping_the_body_leaves_one_widget_one_socket_and_this_pages_tools(server, page, model, name):
    head = library(server, name) + '<meta name="turbo-cache-control" content="no-preview">'
    module = inline("Masheev.on('message', () => seen.push(['module', 1]))", 'type="module"')
    for n in range(4):
        link = f'<h1>Page {n}</h1><a href="/pages/{n + 1}" hx-boost="true">Next</a>{module}'
        script = init(tool(f"tool_{n}")) * (n != 3) + record("message")
        server.page(html(f'instructions="On page {n}."', script, head=head, before=link), path=str(n))
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    page.goto(f"{server.url}/pages/0")
    page.evaluate("window.sameDocument = true")
    chat = Chat(page).open().ask("First")

    def arrive(n, tools):
        expect(page.get_by_role("heading")).to_have_text(f"Page {n}")
        chat.next_frames()
        page.evaluate("seen.length = 0")
        chat.ask(f"On {n}")
        assert {name for name in model.offered if name.startswith("tool_")} == tools
        assert f"On page {n}." in str(model.requests[-1]["messages"][0])
        assert (len(chat.seen("message")), len(chat.seen("module"))) == (2, 2)

    for n in (1, 2, 3):
        page.get_by_role("link", name="Next").click()
        arrive(n, {f"tool_{n}"} - {"tool_3"})
    page.go_back()
    arrive(2, {"tool_2"})
    expect(chat.root).to_have_count(1)
    expect(chat.questions).to_have_text(["First", "On 1", "On 2", "On 3", "On 2"])
    chat.until(lambda: sum(not socket.is_closed() for socket in sockets) == 1)
    assert page.evaluate("sameDocument")


def test_signing_in_through_turbo_is_noticed(server, page, model, user):
    head = library(server, "turbo")
    page.goto(server.page(html(EMBEDDED, head=head)))
    chat = Chat(page).ask("Before")
    page.request.get(server.login_url(user))
    page.evaluate("url => Turbo.visit(url)", server.page(html(EMBEDDED, head=head, before="<h1>In</h1>")))
    expect(page.get_by_role("heading")).to_be_visible()
    model.script(call("whoami"))
    chat.ask("After")
    expect(chat.questions).to_have_text(["Before", "After"])
    assert model.results == ['{"username":"customer"}']


def test_a_morphing_refresh_disturbs_nothing(server, page, model):
    head = library(server, "turbo") + '<meta name="turbo-refresh-method" content="morph">'
    script = init(tool("look")) + "addEventListener('turbo:morph', () => window.morphed = true)"
    page.goto(server.page(html(script=script, head=head, before="<h1>Old</h1>"), path="morph"))
    chat = Chat(page).open()
    reply = say(
        words(0, 20), gate=(gate := Gate(after=5)), calls=[("look", {}), ("send_note", {"to": "sam"})]
    )
    model.script(reply)
    chat.say("Count")
    expect(chat.answers).to_have_text(words(0, 5))
    chat.input.fill("A draft")

    server.page(html(script=script, head=head, before="<p>Notice</p><h1>New</h1>"), path="morph")
    page.evaluate("Turbo.session.refresh(location.href)")
    page.wait_for_function("window.morphed")
    expect(page.get_by_role("heading")).to_have_text("New")
    expect(chat.input).to_be_focused()
    gate.release()
    chat.button("Approve").click()
    expect(chat.answers).to_have_text([words(0, 20), "OK."])
    expect(chat.input).to_have_value("A draft")
    assert model.results[0] == "done"


def test_plain_http_can_send_and_copy(server, page):
    """The browser trusts loopback names, so the site answers under another through Playwright."""

    def forward(route):
        headers = {name: value for name, value in route.request.all_headers().items() if name != "origin"}
        url = route.request.url.replace("http://shop.test", server.url)
        route.fulfill(response=route.fetch(url=url, headers=headers))

    page.route("http://shop.test/**", forward)
    page.add_init_script("delete window.WebSocket")
    page.goto(server.page(html(EMBEDDED)).replace(server.url, "http://shop.test"))
    assert page.evaluate("[isSecureContext, typeof crypto.randomUUID]") == [False, "undefined"]
    chat = Chat(page).ask()
    chat.button("Copy").click()
    chat.input.press("Control+v")
    expect(chat.input).to_have_value("OK.")
    page.unroute_all(behavior="ignoreErrors")


def test_the_pages_styles_and_shortcuts_do_not_reach_in(visit, page):
    styles = "<style>html { font-size: 13px } body { font: italic 13px serif; letter-spacing: 9px }</style>"
    chat = visit(EMBEDDED, "addEventListener('keydown', event => event.preventDefault())", head=styles)
    chat.input.press_sequentially("a/b")
    expect(chat.input).to_have_value("a/b")
    expect(chat.input).to_have_css("font-size", "16px")
    expect(chat.greeting).to_have_css("letter-spacing", "normal")
    expect(chat.panel).to_have_css("touch-action", "auto")
    expect(page.locator("meta[name=viewport]")).to_have_attribute("content", "width=device-width")


def test_another_origin_needs_only_the_script(server, page, model, inbox):
    origin = f"http://other.localhost:{server.port}"
    inbox(allowed_origins=[origin])
    script = f"Masheev.init({{url: '{server.url}/masheev', mode: 'embedded', target: '#here'}})"
    head = f'<script src="{server.url}/static/masheev/widget.js"></script>'
    page.goto(
        server.page(html(None, script, head=head, before="<p id=here></p>")).replace(server.url, origin)
    )
    model.script("OK. See [orders](/orders/) and ![a mug](mug.png).")
    chat = Chat(page).ask()
    links = chat.answers.locator("a").evaluate_all("all => all.map(link => link.href)")
    assert links == [f"{server.url}/orders/", f"{server.url}/mug.png"]
    page.reload()
    expect(chat.questions).to_have_text(["Hello"])
    expect(page.locator("#here > masheev-widget")).to_have_count(1)
    assert page.context.cookies() == []


@pytest.mark.parametrize(("language", "placeholder"), [("en", "Ask a question…"), ("ar", "اطرح سؤالًا…")])
def test_a_page_that_names_no_charset_shows_the_right_text(server, page, language, placeholder):
    page.goto(server.page(html(EMBEDDED, language=language), {"Content-Type": "text/html"}))
    assert page.evaluate("document.characterSet") != "UTF-8"
    expect(Chat(page).root.get_by_role("textbox")).to_have_attribute("placeholder", placeholder)


@pytest.mark.parametrize(
    ("event", "capture"),
    [("focusin", "false"), ("focus", "true"), ("focusin", "true")],
    ids=["as Bootstrap 5", "as jQuery", "as focus-trap"],
)
def test_a_modals_focus_trap_takes_no_typing(visit, page, event, capture):
    trap = f"""modal.focus();
      document.addEventListener("{event}", ({{target}}) => target === modal || modal.focus(), {capture})"""
    chat = visit(script=trap, before='<div id="modal" tabindex="-1">A modal</div>').open()
    page.keyboard.type("Hello")
    expect(chat.input).to_have_value("Hello")


def test_a_transformed_ancestor_does_not_move_the_launcher(visit, page):
    chat = visit(before='<main style="height: 3000px; overflow: hidden">')
    launcher, root = chat.button("Open chat"), chat.root.locator(".root")
    expect(launcher).to_be_in_viewport()
    corner = launcher.bounding_box()
    expect(root).not_to_have_attribute("popover", "manual")  # so that its z-index counts
    for _ in ("added later", "there from the start"):
        page.add_style_tag(content="main { transform: translateZ(0) }")
        chat.next_frames()
        expect(launcher).to_be_in_viewport()
        assert launcher.bounding_box() == corner
        visit(before='<main style="height: 3000px; overflow: hidden; transform: translateZ(0)">')
    expect(chat.open().ask().input).to_be_in_viewport()


def test_a_prompt_input_halfway_down_a_page_keeps_its_input_in_view(visit):
    chat = visit('mode="prompt-input"', before='<div style="height: 550px"></div>')
    chat.input.click()
    chat.page.keyboard.type("Hello\n")
    expect(chat.answers).to_be_in_viewport()
    expect(chat.input).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("name", [None, *LIBRARIES])
def test_back_on_a_phone_closes_the_panel_and_leaves_the_page_alone(server, new_page, model, name):
    head = library(server, name) + '<meta name="turbo-prefetch" content="false">' if name else ""
    link = '<h1>Page {}</h1><a href="/pages/2" hx-boost="true">Next</a><input aria-label="Name">'
    for number in (1, 2, 3):
        server.page(html(head=head, before=link.format(number)), path=str(number))
    page = new_page(**PHONE, reduced_motion="reduce")
    page.goto(f"{server.url}/pages/1")
    page.get_by_role("link", name="Next").click()
    heading, chat = page.locator("h1"), Chat(page)
    expect(heading).to_have_text("Page 2")
    heading.evaluate("heading => heading.untouched = true")
    requests = []
    page.on("request", lambda request: "/pages/" in request.url and requests.append(request.url))

    def back():
        page.evaluate("history.back()")

    chat.open()
    back()
    expect(chat.panel).to_be_hidden()
    chat.open().button("Close chat").click()
    page.wait_for_function("!history.state?.masheev")
    model.default = "See [this](/pages/3)."
    chat.open().ask(answer="See")
    assert heading.evaluate("heading => heading.untouched")
    assert requests == []

    chat.answers.get_by_role("link").click()
    expect(heading).to_have_text("Page 3")
    expect(chat.button("Open chat")).to_be_visible()
    back()
    expect(heading).to_have_text("Page 2")
    expect(chat.answers).to_be_visible()
    back()
    expect(chat.panel).to_be_hidden()
    back()
    expect(heading).to_have_text("Page 1")

    chat.open().ask("Again", answer="See").answers.get_by_role("link").last.click()
    expect(heading).to_have_text("Page 3")
    page.evaluate("history.go(-2)")  # past the panel's entry
    expect(heading).to_have_text("Page 1")
