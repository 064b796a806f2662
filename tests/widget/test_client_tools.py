import json

import pytest
from playwright.sync_api import expect

from masheev_django.models import ToolCall
from tests.support import call, calls, wait_until

from .driver import EMBEDDED, Chat, html, init, record, tool

CARD = """context.onProgress("Adding…"); await new Promise(done => window.finish = done);
window.runs = (window.runs ?? 0) + 1;
return {success: true, data: {added: args.item}, display: "card", components: {
  card: {title: "<i>Added</i>", fields: [{label: "Item", value: args.item}]},
  quickReplies: [{label: "Check out", value: "Take me to the till"}]}}"""


def test_a_tool_shows_progress_then_a_card_that_survives_a_reload(visit, model, page):
    model.script(call("add", item="kettle"), "Added.")
    chat = visit(EMBEDDED, init(tool("add", CARD)) + record("message"))
    chat.say("Add it")
    expect(chat.tools).to_contain_text("Adding…")
    page.evaluate("finish()")
    expect(chat.answers).to_have_text("Added.")
    assert model.results == ['{"added":"kettle"}']

    page.reload()
    expect(chat.cards).to_have_text("<i>Added</i>Itemkettle")
    assert page.evaluate("[window.finish ?? null, seen]") == [None, []]
    chat.button("Check out").click()
    expect(chat.questions.last).to_have_text("Take me to the till")
    expect(chat.button("Check out")).to_have_count(0)


def test_each_kind_of_result_reaches_the_model(visit, model):
    tools = {
        "quiet": "return {success: true, data: 'hush', display: 'silent'}",
        "throws": "throw new Error('Out of stock')",
        "circular": "const loop = {}; loop.loop = loop; return loop",
        "huge": "return 'x'.repeat(5e6)",
        "nothing": "",
    }
    model.script(calls(*map(call, tools)))
    chat = visit(EMBEDDED, init(*(tool(name, body) for name, body in tools.items()))).ask()
    expected = ["hush", "Error: Out of stock", "not JSON", "too large and was shortened", "returned nothing"]
    assert [part for part, result in zip(expected, model.results, strict=True) if part in result] == expected
    shown = {"Throws · Failed", "Circular · Done", "Huge · Done", "Nothing · Done"}
    assert set(chat.tools.all_text_contents()) == shown


def test_a_tool_that_needs_approval_shows_its_arguments_and_waits(visit, model, page):
    model.script(call("delete_account", confirmationCode="1234", keepOrders=False))
    chat = visit(EMBEDDED, init(tool("delete_account", "window.ran = true", needsApproval=True)))
    chat.say("Delete me")
    expect(chat.approvals).to_contain_text("Delete accountConfirmation code1234Keep ordersNo")
    assert page.evaluate("window.ran") is None
    chat.button("Approve").click()
    expect(chat.answers).to_have_text("OK.")
    assert page.evaluate("window.ran")


def test_a_tool_that_times_out_is_told_so(visit, model, page):
    body = "await new Promise(done => context.signal.onabort = done); window.aborted = true"
    body += "; await new Promise(() => {})"  # a late result would correct the outcome
    model.script(call("hang"))
    chat = visit(EMBEDDED, init(tool("hang", body, timeout=300))).ask()
    expect(chat.tools).to_contain_text("It may or may not have happened")
    assert page.evaluate("aborted")


def test_a_tool_without_execute_is_left_to_the_page(visit, model):
    script = """Masheev.on("action:invoke", ({invocationId, toolName, args}) =>
        sdk.postMessage({type: "action:result", invocationId, result: [toolName, args]}));
      const sdk = Masheev.init({tools: [{name: "manual", description: "By hand."}]});"""
    model.script(call("manual", n=1))
    visit(EMBEDDED, script).ask()
    assert model.results == ['["manual",{"n":1}]']


def test_new_tools_apply_to_the_very_next_message_and_bad_ones_are_reported(visit, model, page):
    chat = visit(EMBEDDED, init(tool("first")) + record("error")).ask()
    page.evaluate(f"Masheev.updateTools([{tool('second')}]); Masheev.sendMessage('Again')")
    expect(chat.answers).to_have_count(2)
    assert model.offered & {"first", "second"} == {"second"}

    refusal = "tools => Masheev.updateTools(tools).catch(error => error.message)"
    assert "CLIENT_TOOLS" in page.evaluate(refusal, [{"name": f"t{n}"} for n in range(11)])
    assert "DESCRIPTION_CHARS" in page.evaluate(refusal, [{"name": "t", "description": "x" * 501}])
    assert "echo" in page.evaluate(refusal, [{"name": "echo", "description": "A server tool's name."}])
    assert len(chat.seen("error")) == 3
    model.script(call("second"))
    chat.ask("Once more")
    assert model.results == ["done"]


@pytest.mark.parametrize("sockets", [True, False])
def test_a_tool_that_navigates_delivers_its_result_and_the_chain_goes_on(visit, server, model, page, sockets):
    if not sockets:
        page.add_init_script("delete window.WebSocket")
    there = server.page(html(EMBEDDED, init(tool("read", "return location.pathname"))), path="there")
    model.script(call("go"), "We are there.", call("read"))
    chat = visit(EMBEDDED, init(tool("go", f"location.href = '{there}'; return 'went'")))
    chat.say("Go")
    page.wait_for_url(there)
    expect(chat.answers).to_have_text("We are there.")
    chat.ask("Where?")
    assert [result.splitlines()[0] for result in model.results] == ["went", "/pages/there"]


def test_a_result_that_could_not_leave_the_old_page_is_delivered_by_the_next(visit, model, page):
    page.add_init_script("delete window.WebSocket")
    script = init(tool("go", "window.fetch = () => new Promise(() => {}); location.reload(); return 'went'"))
    model.script(call("go"))
    visit(EMBEDDED, script).ask()
    assert model.results == ["went"]


def test_a_tool_cut_off_by_a_reload_ends_as_interrupted_and_is_not_run_again(visit, model, page):
    body = "sessionStorage.runs = +(sessionStorage.runs ?? 0) + 1; await new Promise(() => {})"
    model.script(call("hang"))
    chat = visit(EMBEDDED, init(tool("hang", body)))
    chat.say("Go")
    page.wait_for_function("sessionStorage.runs")
    page.reload()
    expect(chat.answers).to_have_text("OK.")
    expect(chat.tools).to_contain_text("Interrupted")
    assert (ToolCall.objects.get().state, page.evaluate("sessionStorage.runs")) == ("unknown", "1")


def test_of_two_tabs_only_the_one_that_spoke_runs_the_tool(visit, model, page):
    first = visit(EMBEDDED, init(tool("add", CARD))).ask()
    second = Chat(page.context.new_page())
    second.page.goto(page.url)
    expect(second.answers).to_have_count(1)
    model.script(call("add", item="kettle"))
    second.say("Add it")
    expect(first.tools).to_contain_text("Adding…")
    second.page.evaluate("finish()")
    expect(first.cards).to_be_visible()
    assert [tab.page.evaluate("window.runs") for tab in (first, second)] == [None, 1]


def test_a_result_that_comes_after_the_visitor_moved_on_is_only_recorded(visit, model, page):
    model.script(call("add", item="kettle"))
    chat = visit(EMBEDDED, init(tool("add", CARD)))
    chat.say("Add it")
    expect(chat.tools).to_contain_text("Adding…")
    chat.ask("Never mind")
    page.evaluate("finish()")
    wait_until(lambda: ToolCall.objects.get().late_result)
    assert len(model.requests) == 2


@pytest.mark.parametrize("caught", ["throw error", "return {success: false, error: 'Sorry'}"])
def test_leaving_while_a_tools_request_is_under_way_is_an_interruption(visit, server, model, page, caught):
    there = server.page(html(EMBEDDED))
    requests = []
    page.route("**/cart/", lambda route: requests.append(route))
    model.script(call("add"))
    body = f"try {{ await fetch('/cart/', {{method: 'POST'}}) }} catch (error) {{ {caught} }}"
    chat = visit(EMBEDDED, init(tool("add", body)))
    chat.say("Add it")
    chat.until(lambda: requests)
    page.evaluate("there => void (location.href = there)", there)
    page.wait_for_url(there)
    expect(chat.tools).to_have_text("Add · Interrupted. It may or may not have happened.")
    assert ToolCall.objects.get().state == "unknown"


def test_a_request_with_no_answer_is_a_failure_only_if_the_tool_changes_nothing(visit, model, page):
    page.route("**/cart/", lambda route: route.abort())
    body = "await fetch('/cart/')"
    model.script(calls(call("add"), call("look")))
    visit(EMBEDDED, init(tool("add", body), tool("look", body, readOnly=True))).ask()
    assert dict(ToolCall.objects.values_list("name", "state")) == {"add": "unknown", "look": "failed"}


def test_cards_have_links_images_and_buttons_within_the_markdown_rules(visit, server, model, page, inbox):
    allowed, other = (f"{name}.localhost:{server.port}" for name in ("pictures", "other"))
    inbox(image_hosts=[allowed])
    actions = [{"label": "View cart", "url": "/cart"}, {"label": "Buy", "value": "Buy the mug", "style": 1}]
    cards = [
        {"title": "Mug", "url": "/mug/", "image": f"http://{allowed}/mug.svg", "actions": actions, "new": 1},
        {"title": "Pot", "url": "https://example.com/", "image": f"http://{other}/pot.svg"},
        {"title": "Tin", "url": "javascript:void 0"},
    ]
    images = []
    page.route("**/*.svg", lambda route: (images.append(route.request.url), route.fulfill(status=204)))
    model.script(call("show"))
    result = json.dumps({"success": True, "components": {"card": {"title": "Found"}, "cards": cards}})
    chat = visit(EMBEDDED, init(tool("show", f"return {result}"))).ask()
    expect(chat.cards).to_have_text(["Found", "MugView cartBuy", "Pot", "Tin"])
    assert chat.cards.locator("a").evaluate_all("all => all.map(a => [a.textContent, a.href, a.target])") == [
        ["Mug", f"{server.url}/mug/", ""],
        ["View cart", f"{server.url}/cart", ""],
        ["Pot", "https://example.com/", "_blank"],
    ]
    chat.audit()
    assert images == [f"http://{allowed}/mug.svg"]
    chat.button("Buy").click()
    expect(chat.questions.last).to_have_text("Buy the mug")
