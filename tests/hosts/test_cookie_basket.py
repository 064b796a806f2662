"""A view tool and the visitor's browser share one basket."""

import json

import pytest
from playwright.sync_api import expect

from masheev_django.models import CookieJar, ToolCall, Turn
from tests.site.models import Entry, Release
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


class Basket:
    """The site's basket, or with `shop` one whose cookie's path does not cover the assistant's URLs."""

    def __init__(self, shop=""):
        self.url, self._shop = f"/shops/{shop}/basket/" if shop else "/basket/", shop

    def add(self, item):
        return call("shop_add", shop=self._shop, item=item) if self._shop else call("add", item=item)

    def show(self):
        return call("show_shop_basket", shop=self._shop) if self._shop else call("show_basket")

    def add_by_hand(self, page, item):
        by_hand(page, f"{self.url}add/{item}/")

    def items(self, page):
        return by_hand(page, self.url)["items"]


BASKETS = [Basket(), Basket("café")]


def other_tab(page, site):
    tab = page.context.new_page()
    tab.goto(f"{site.url}/basket/")
    return tab


@pytest.mark.parametrize("wsgi", [False, True], ids=["daphne", "gunicorn"])
def test_a_view_sees_what_another_tab_did_after_the_message(serve, model, page, wsgi):
    site = serve(base="tests.hosts.cookie_basket.settings", wsgi=wsgi)
    page.goto(site.page(html()))
    chat, tab = Chat(page).open(), other_tab(page, site)
    Basket("other").add_by_hand(tab, "nails")
    for number, basket in enumerate(BASKETS):
        basket.add_by_hand(tab, "apples")
        gate = Gate()
        model.script(Reply(calls=basket.add("pears").calls, gate=gate), basket.show(), f"Added {number}.")
        chat.say("Pears")
        chat.until(lambda gate=gate: gate.reached)
        basket.add_by_hand(tab, "figs")
        gate.release()
        expect(chat.answers.last).to_have_text(f"Added {number}.")
        assert basket.items(tab) == ["apples", "figs", "pears"]
        assert list(map(json.loads, model.results[-2:])) == [{"added": "pears"}, {"items": basket.items(tab)}]

        basket.add_by_hand(tab, "limes")
        model.script(basket.add("plums"), f"Again {number}.")
        chat.ask("Plums", f"Again {number}.")
        assert basket.items(tab) == ["apples", "figs", "pears", "limes", "plums"]
    assert Basket("other").items(tab) == ["nails"]


def test_a_change_by_hand_while_the_view_runs_stands_and_the_model_is_told(site, model, page):
    page.goto(site.page(html()))
    chat = Chat(page).open()
    for number, basket in enumerate(BASKETS):
        Entry.objects.all().delete()
        Release.objects.all().delete()
        model.script(basket.add("slow"), basket.add("pears"), f"Added {number}.")
        chat.say("Fruit")
        chat.until(Entry.objects.exists)
        basket.add_by_hand(page, "figs")
        Release.objects.create()
        expect(chat.answers.last).to_have_text(f"Added {number}.")
        assert "cookie that could not be stored" in model.results[-2]
        assert "added" not in model.results[-2]
        assert basket.items(page) == ["figs", "pears"]
    assert ToolCall.objects.filter(state="unknown", late_result__isnull=True).count() == 2


def test_a_change_made_without_the_page_is_taken_back_if_the_browser_has_moved_on(site, model, page):
    address, gate, basket = site.page(html()), Gate(), Basket("café")
    model.script(Reply(calls=basket.add("pears").calls, gate=gate), "Added.", "Sorry, it was not added.")
    page.goto(address)
    chat = Chat(page).open()
    chat.say("Pears")
    chat.until(lambda: gate.reached and "conversationId" in page.evaluate("JSON.stringify(localStorage)"))
    page.goto(f"{site.url}{basket.url}add/figs/")  # a page without the chat
    gate.release()
    wait_until(lambda: Turn.objects.filter(status="done").exists())
    assert "has not reached the user's browser" in model.results[-1]

    page.goto(address)
    expect(chat.answers.last).to_have_text("Sorry, it was not added.")
    assert "Your call to shop_add may not have taken effect" in str(model.requests[-1])
    assert basket.items(page) == ["figs"]


def test_a_cookie_that_a_proxy_keeps_out_of_reach_is_left_alone(site, model, page):
    basket = Basket("café")
    page.route("**/masheev-cookies/**", lambda route: route.fulfill(status=401))
    page.goto(site.page(html()))
    basket.add_by_hand(page, "figs")
    model.script(basket.show(), basket.add("pears"), "Perhaps.")
    Chat(page).open().ask("Pears", "Perhaps.")
    assert "the user may see something else" in model.results[-2]
    assert "has not reached the user's browser" in model.results[-1]
    assert basket.items(page) == ["figs"]


def test_a_site_without_view_tools_exchanges_no_cookies(server, model, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.page(html(script=init(tool("wave")))))
    model.script(call("wave"), "Waved.")
    Chat(page).open().ask("Wave", "Waved.")
    assert [url for url in requests if "cookies" in url] == []
    assert not CookieJar.objects.exists()
