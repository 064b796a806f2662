"""Tools that a page registers with Chromium's own WebMCP."""

import pytest
from playwright.sync_api import expect

from masheev_django.models import InboxTool, Session
from tests.support import call

from .driver import EMBEDDED, html, init, tool

STOCK = """document.modelContext.registerTool({
  name: "shop.check-stock", description: "Count what is left.", annotations: {readOnlyHint: true},
  inputSchema: {type: "object", properties: {item: {type: "string"}}, required: ["item"]},
  execute: async ({item}) => {
    window.runs = (window.runs ?? 0) + 1;
    return {content: [{type: "text", text: `Three of ${item}, run ${runs}`}]};
  },
}, {signal: (window.registration = new AbortController()).signal});"""


def register(name, body="return 'done'"):
    fields = f"name: '{name}', description: 'A tool.', execute: async () => {{ {body} }}"
    return f"document.modelContext.registerTool({{{fields}}});"


@pytest.fixture(autouse=True)
def _needs_webmcp(visit, page):
    visit()
    if not page.evaluate("!!document.modelContext?.executeTool"):
        pytest.skip("This Chromium has no WebMCP.")


def test_a_tool_asks_first_until_an_operator_accepts_that_it_only_reads(visit, page, model):
    model.script(call("shop_check_stock", item="mugs"), "One.", call("shop_check_stock", item="pots"), "Two.")
    chat = visit(EMBEDDED, STOCK)
    chat.say("Any mugs?")
    expect(chat.approvals).to_contain_text("Shop check stockItemmugs")
    assert page.evaluate("window.runs") is None
    chat.button("Approve").click()
    expect(chat.answers).to_have_text("One.")
    InboxTool.objects.filter(name="shop_check_stock").update(only_reads=True)
    chat.ask("And pots?", "Two.")
    assert model.results == ["Three of mugs, run 1", "Three of pots, run 2"]


def test_tools_come_and_go_beside_the_pages_own_and_one_that_throws_has_failed(visit, page, model):
    chat = visit(EMBEDDED, init(tool("own"))).ask()
    page.evaluate(f"() => {{ {STOCK} {register('echo')} {register('throws', 'throw new Error()')} }}")
    chat.until(lambda: len(Session.objects.get().tools) == 3)
    model.script(call("throws"))
    chat.say("Try")
    chat.button("Approve").click()
    expect(chat.approvals).to_contain_text("Failed")
    assert model.offered >= {"own", "shop_check_stock", "throws"}
    page.evaluate("registration.abort()")
    chat.until(lambda: len(Session.objects.get().tools) == 2)
    chat.ask("Again")
    assert model.offered & {"own", "shop_check_stock"} == {"own"}


def test_a_turn_that_arrives_has_the_new_pages_tools_but_no_form_with_a_secret(server, visit, model):
    forms = """<form toolname="find" tooldescription="Search."><input name="words"></form>
      <form toolname="sign_in" tooldescription="Sign in."><input name="word" type="password"></form>
      <form toolname="pay" tooldescription="Pay." data-masheev-private><input name="sum"></form>"""
    there = server.page(html(EMBEDDED, STOCK, before=forms))
    model.script(call("go"))
    visit(EMBEDDED, init(tool("go", f"location.href = '{there}'"))).ask()
    assert model.offered & {"shop_check_stock", "find", "sign_in", "pay"} == {"shop_check_stock", "find"}
