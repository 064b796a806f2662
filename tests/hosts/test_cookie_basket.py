"""A view tool and the visitor's browser share one basket."""

import pytest
from playwright.sync_api import expect

from masheev_django.models import CookieJar, ToolCall
from tests.support import Gate, Reply, call, wait_until
from tests.widget.driver import Chat, html, init, tool

# A request that blocks shows what the browser holds at the very moment that the page hears of a call.
SCRIPT = """window.baskets = []; window.frames_seen = [];
Masheev.on("frame", ({frame}) => frames_seen.push(frame));
Masheev.on("action:done", () => {
  const request = new XMLHttpRequest();
  request.open("GET", "/basket/", false);
  request.send();
  baskets.push(JSON.parse(request.responseText).items.join());
});""" + init(tool("add_in_page", "await fetch('/basket/add/figs/')"))


@pytest.fixture
def site(serve):
    return serve(base="tests.hosts.cookie_basket.settings")


def by_hand(page, path):
    return page.evaluate("path => fetch(path).then(response => response.json())", path)


@pytest.mark.parametrize("polling", [False, True], ids=["socket", "polling"])
def test_a_guest_and_the_assistant_share_a_basket(site, model, page, polling):
    if polling:
        page.add_init_script("delete window.WebSocket")
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    page.goto(site.page(html(script=SCRIPT)))
    chat = Chat(page).open().ask()

    by_hand(page, "/basket/add/apples/")
    model.script(call("add", item="pears"), call("add_in_page"), call("add", item="plums"), "Added.")
    chat.ask("More fruit", "Added.")
    first, _, last = page.evaluate("baskets")  # the second may already have the third call's cookie
    assert (first, last) == ("apples,pears", "apples,pears,figs,plums")
    [cookie] = [each for each in page.context.cookies() if each["name"] == "basket"]
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["expires"] > 0) == (True, "Lax", True)
    signature = cookie["value"].strip('"').rpartition(":")[2]
    told = page.evaluate("JSON.stringify([frames_seen, document.cookie, localStorage, sessionStorage])")
    assert signature not in f"{told} {model.requests} {site.log} {list(CookieJar.objects.values())}"

    by_hand(page, "/basket/empty/")
    by_hand(page, "/basket/add/limes/")
    model.script(call("show_basket"), call("empty"), "Emptied.")
    chat.say("Start again")
    chat.button("Approve").click()
    expect(chat.answers.last).to_have_text("Emptied.")
    assert "limes" in model.results[-2]
    assert "plums" not in model.results[-2]
    assert page.evaluate("baskets")[-2:] == ["limes", ""]
    assert "basket" not in {each["name"] for each in page.context.cookies()}
    assert len(sockets) == (0 if polling else 1)


def test_the_basket_is_still_shared_after_the_browser_has_lost_its_cookies(site, model, page):
    page.goto(site.page(html()))
    model.script(call("add", item="pears"), "Added.", call("add", item="figs"), "Added again.")
    chat = Chat(page).open().ask("Pears", "Added.")
    page.context.clear_cookies()
    chat.ask("Figs", "Added again.")
    assert by_hand(page, "/basket/") == {"items": ["figs"]}


def test_a_call_ends_without_its_page_and_the_next_page_gets_its_cookie(site, model, page):
    address, gate = site.page(html(script=SCRIPT)), Gate()
    model.script(Reply("Adding.", calls=call("add", item="pears").calls, gate=gate), "Added.")
    page.goto(address)
    chat = Chat(page).open()
    chat.say("Pears")
    expect(chat.questions).to_have_count(1)
    chat.until(lambda: gate.reached and "conversationId" in page.evaluate("JSON.stringify(localStorage)"))
    page.goto("about:blank")
    gate.release()
    wait_until(lambda: ToolCall.objects.filter(state="succeeded").exists())

    page.goto(address)
    expect(chat.answers.last).to_have_text("Added.")
    assert by_hand(page, "/basket/") == {"items": ["pears"]}


def test_a_site_without_view_tools_exchanges_no_cookies(server, model, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.page(html(script=init(tool("wave")))))
    model.script(call("wave"), "Waved.")
    Chat(page).open().ask("Wave", "Waved.")
    assert [url for url in requests if "cookies" in url] == []
    assert not CookieJar.objects.exists()
