"""The cookies of view tools, through the HTTP API. `tests/hosts/test_cookie_basket.py` has the browser."""

import json

import pytest
from django.http import JsonResponse
from django.test import Client
from django.urls import path, set_script_prefix

from masheev_django import Chat, decide_approval, view_tool
from masheev_django.models import ApiKey, Approval, Conversation, CookieJar, Inbox, Message, ToolCall
from masheev_django.testing import call, scripted_model
from masheev_django.tools import registry
from tests.site.urls import urlpatterns as site

pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]

sent_to_view, to_set = [], []


def view(request, place):
    sent_to_view.append({name: value for name, value in request.COOKIES.items() if name != "sessionid"})
    response = JsonResponse({})
    while to_set:
        to_set.pop(0)(response)
    return response


def act(request, does):
    response = JsonResponse({"basket": request.COOKIES.get("basket")} if does == "read" else {})
    if does == "set":
        response.set_cookie("basket", "1")
    if does == "store":
        request.session["basket"] = "1"
    return response


urlpatterns = [*site, path("<place>/view/", view, name="view"), path("act/<does>/", act, name="act")]


@pytest.fixture(autouse=True)
def _view_tool():
    with registry.isolated(empty=True):
        view_tool("view", name="view", description="A view.", public=True)
        view_tool("view", name="change", description="A change.", public=True, read_only=False)
        yield


def setting(*args, **options):
    return lambda response: response.set_cookie(*args, **options)


class Page:
    """One session. Pages that share a `browser` share its cookies."""

    def __init__(self, browser=None, **headers):
        self.browser, self.headers = browser or Client(), headers
        self.opened = self.post("sessions/", {"inboxId": "default"}).json()
        self.headers["Authorization"] = f"Bearer {self.opened['token']}"

    def post(self, path, body=None, browser=None):
        client = browser or self.browser
        return client.post(f"/masheev/api/{path}", body or {}, "application/json", headers=self.headers)

    def exchange(self, browser=None, **hidden):
        """Returns the cookies that the browser is told to set. `hidden` are those that only a path gets."""
        responses = [self.post("sessions/current/cookies/", browser=browser)]
        for place in responses[0].json()["paths"]:
            there = self.copy_of_browser()  # since Django's client sends every cookie to every path
            there.cookies.load(hidden)
            responses.append(there.post(place, {"path": place}, "application/json", headers=self.headers))
        assert {response.status_code for response in responses} == {200}
        cookies = (each for response in responses for each in response.cookies.values())
        return {each.key: each for each in cookies if each.key != "masheev_receipt"}

    def call(self, *changes, place="shop", tool="view", state="succeeded"):
        """Has the view make these changes to its response, and returns the cookies that it was sent."""
        to_set[:] = changes
        with scripted_model(call(tool, place=place), "Done."):
            turn = self.post("conversations/", {"messages": [{"role": "user", "content": "Go"}]}).json()
        assert [each["state"] for each in turn["tools"]] == [state]
        return sent_to_view.pop()

    def copy_of_browser(self):
        copy = Client()
        copy.cookies.load({name: each.value for name, each in self.browser.cookies.items()})
        return copy


@pytest.mark.parametrize(
    "value", ["plain", "a b;c,d", json.dumps({"é": ['"', "\\"]}, ensure_ascii=False), ""]
)
def test_values_pass_unchanged_both_ways(value):
    page = Page()
    page.browser.cookies["theirs"] = value
    page.exchange()
    assert page.call(setting("ours", value)) == {"theirs": value}
    assert page.exchange()["ours"].value == value
    assert page.exchange() == {}
    assert page.call() == {"theirs": value, "ours": value}


def test_the_login_and_csrf_cookies_go_neither_way():
    page = Page()
    page.browser.cookies["csrftoken"] = "a" * 32
    page.exchange()
    assert page.call(setting("csrftoken", "b"), setting("sessionid", "c"), setting("masheev_receipt")) == {}
    assert page.exchange() == {}


def test_attributes_reach_the_browser():
    page = Page()
    options = {"domain": "testserver", "secure": True, "httponly": True, "samesite": "Strict", "path": "/"}
    by_hand = lambda response: response.headers.setdefault("Set-Cookie", "raw=1")  # noqa: E731
    page.call(setting("basket", "1", max_age=600, **options), by_hand)
    cookies = page.exchange()
    assert {name: cookies["basket"][name] for name in options} == options
    assert 0 < cookies["basket"]["max-age"] <= 600
    assert (cookies["raw"]["path"], cookies["raw"]["max-age"]) == ("/shop/view", "")


def test_a_cookie_goes_only_to_its_path():
    page = Page()
    page.call(setting("step", "shop", path="/shop"))
    page.call(setting("step", "blog", path="/blog/"))
    seen = [page.call(place=place) for place in ("shop", "blog", "shopping")]
    assert seen == [{"step": "shop"}, {"step": "blog"}, {}]


@pytest.mark.parametrize(
    "ending",
    [
        lambda response: response.delete_cookie("basket"),
        setting("basket", "2", max_age=-1),
        setting("basket", "2", expires="Wed, 09-Jun-2021 10:18:14 GMT"),
    ],
)
def test_a_view_deletes_a_cookie(ending):
    page = Page()
    page.browser.cookies["basket"] = "1"
    page.exchange()
    page.call(ending)
    assert page.call() == {}
    assert page.exchange()["basket"]["max-age"] == 0


def test_a_cookie_expires_in_the_jar(monkeypatch):
    page = Page()
    page.call(setting("basket", "1", max_age=60), setting("lasting", "1"))
    monkeypatch.setattr("masheev_django.tools.cookie_jar.time", type("Later", (), {"time": lambda: 1e11}))
    assert page.call() == {"lasting": "1"}


def test_a_newer_cookie_in_the_browser_is_not_overwritten():
    page = Page()
    page.call(setting("basket", "assistant's"), setting("other", "1"))
    page.browser.cookies["basket"] = "newer"
    assert list(page.exchange()) == ["other"]
    assert page.call() == {"basket": "newer", "other": "1"}


def notices():
    return list(Message.objects.filter(role="notice").values_list("content", flat=True))


@pytest.mark.parametrize("path", ["/", "/shop/"])
def test_the_model_is_told_once_of_a_change_that_the_browser_then_refused(path):
    page = Page()
    page.exchange()
    page.call(setting("basket", "assistant's", path=path), tool="change")
    assert "has not reached the user's browser" in ToolCall.objects.get().result["data"]["note"]
    if path == "/":
        page.browser.cookies["basket"] = "theirs"
    with scripted_model("It was not added."):
        assert page.exchange(basket="theirs") == page.exchange(basket="theirs") == {}
    [notice] = notices()
    assert notice.startswith("Your call to change may not have taken effect")
    assert page.call() == {"basket": "theirs"}


@pytest.mark.parametrize(("name", "tool"), [("history", "view"), ("messages", "change")])
def test_a_cookie_that_no_result_rests_on_is_dropped_quietly(name, tool):
    page = Page()
    page.exchange()
    page.call(setting(name, "assistant's"), tool=tool)
    page.browser.cookies[name] = "theirs"
    assert page.exchange() == {}
    assert (ToolCall.objects.get().result["data"], notices()) == ({}, [])


def test_a_loss_in_a_deleted_conversation_is_forgotten():
    page = Page()
    page.exchange()
    page.call(setting("basket", "assistant's"), tool="change")
    Conversation.objects.all().delete()
    page.browser.cookies["basket"] = "theirs"
    assert page.exchange() == {}


@pytest.mark.parametrize(("value", "path"), [("x" * 5000, "/"), ("茶", "/"), ("1", "/café/")], ids=range(3))
def test_a_change_whose_cookie_cannot_be_sent_is_not_reported_as_made(value, path):
    page = Page()
    page.call(setting("basket", value, path=path), tool="change", state="unknown")
    assert page.exchange() == {}


def test_a_cookie_that_its_view_could_not_read_replaces_the_browsers():
    page = Page()
    page.exchange()
    page.call(setting("step", "1", path="/blog/"), tool="change")
    assert page.exchange(step="0")["step"]["path"] == "/blog/"


def test_cookies_are_exchanged_under_a_script_prefix(settings):
    settings.FORCE_SCRIPT_NAME = "/site"
    set_script_prefix("/site")  # as a server does, and Django's client does not
    try:
        page = Page()
        page.exchange()
        page.call(setting("basket", "1", path="/site/shop/"), setting("theme", "dark", path="/site/"))
        at_base = page.post("sessions/current/cookies/")
        [place] = at_base.json()["paths"]
        there = page.browser.post(
            place.removeprefix("/site"), {"path": place}, "application/json", headers=page.headers
        )
    finally:
        set_script_prefix("/")
    assert place.startswith("/site/shop/masheev-cookies/")
    assert ("theme" in at_base.cookies, "basket" in there.cookies) == (True, True)


def cookie_basket(get_response):
    """Keeps a basket in a cookie, and writes it back on every response."""

    def middleware(request):
        response = get_response(request)
        response.set_cookie("basket", getattr(response, "basket", request.COOKIES.get("basket", "apples")))
        return response

    return middleware


def test_middleware_that_writes_a_cookie_back_does_not_undo_its_delivery(settings):
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.cookie_basket"]
    page = Page()
    page.exchange()
    page.call(lambda response: setattr(response, "basket", "pears"), tool="change")
    assert page.exchange()["basket"].value == "pears"


def test_a_cookie_that_the_browser_got_and_deleted_does_not_come_back():
    page = Page()
    page.call(setting("basket", "1"))
    page.exchange()
    page.call(setting("basket", "2"))
    del page.browser.cookies["basket"]
    assert page.exchange() == {}
    assert page.call() == {}


def test_a_cookie_is_sent_until_the_browser_has_it():
    page = Page()
    page.call(setting("basket", "1"))
    page.exchange(page.copy_of_browser())  # this answer is lost
    assert page.call(setting("basket", "2")) == {"basket": "1"}
    assert page.exchange()["basket"].value == "2"


def test_a_request_that_was_overtaken_changes_nothing():
    page = Page()
    page.call(setting("basket", "1"))
    page.exchange()
    other_tab = page.copy_of_browser()
    page.call(setting("basket", "2"))
    page.exchange()
    page.exchange()
    assert page.exchange(other_tab) == {}
    assert page.call() == {"basket": "2"}


def test_pages_share_cookies_only_within_a_browser(user):
    laptop, phone = Client(), Client()
    laptop.force_login(user)
    phone.force_login(user)
    first, second, elsewhere = Page(laptop), Page(laptop), Page(phone)
    first.call(setting("basket", "1"))
    assert elsewhere.exchange() == elsewhere.call() == {}
    for other in (phone, Client()):
        assert not first.post("sessions/current/cookies/", browser=other).cookies
    assert list(second.exchange()) == ["basket"]


def test_a_page_is_told_to_open_another_session_once_its_django_session_is_another():
    page, blocking, other_tab = Page(), Page(), Page()
    page.exchange()
    del page.browser.cookies["sessionid"], blocking.browser.cookies["sessionid"]
    assert page.post("sessions/current/cookies/").json()["code"] == "session_ended"
    assert blocking.exchange() == {}  # or it would open sessions for ever
    assert blocking.post("sessions/current/cookies/", browser=other_tab.browser).status_code == 401


@pytest.mark.parametrize("signed_in", [True, False])
def test_signing_out_deletes_the_cookies(user, signed_in):
    browser = Client()
    if signed_in:
        browser.force_login(user)
    Page(browser).call(setting("basket", "a-secret"))
    assert "a-secret" not in str(CookieJar.objects.values().get())
    browser.get("/logout/")
    assert not CookieJar.objects.exists()


def test_a_call_that_ends_after_signing_out_stores_nothing(user):
    browser = Client()
    browser.force_login(user)
    page = Page(browser)
    to_set[:] = [setting("basket", "1"), lambda response: browser.get("/logout/")]
    with scripted_model(call("view", place="shop"), "Done."):
        page.post("conversations/", {"messages": [{"role": "user", "content": "Go"}]})
    assert not to_set
    assert not CookieJar.objects.exists()


def test_a_change_whose_visitor_signs_out_while_it_runs_is_not_reported_as_made(user):
    browser = Client()
    browser.force_login(user)
    page = Page(browser)
    to_set[:] = [setting("basket", "1"), lambda response: browser.get("/logout/")]
    with scripted_model(call("change", place="shop"), "Done."):
        page.post("conversations/", {"messages": [{"role": "user", "content": "Go"}]})
    assert ToolCall.objects.get().state == "unknown"
    assert "has signed out" in ToolCall.objects.get().result["error"]


@pytest.mark.parametrize(
    ("does", "state", "told"),
    [
        ("nothing", "succeeded", '{"success": true, "data": {}}'),
        ("read", "succeeded", "the user may see something else"),
        ("set", "unknown", "has signed out"),
        ("store", "unknown", "has signed out"),
    ],
)
def test_what_staff_approve_after_signing_out_says_what_was_not_kept(user, admin_user, does, state, told):
    view_tool("act", method="POST", name="act", description="Act.", needs_approval="staff")
    browser = Client()
    browser.force_login(user)
    page = Page(browser)
    page.exchange()
    with scripted_model(call("act", does=does), "Asked.", "Decided."):
        page.post("conversations/", {"messages": [{"role": "user", "content": "Go"}]})
        browser.get("/logout/")
        decide_approval(Approval.objects.get(), by=admin_user, approved=True)
    stored = ToolCall.objects.get()
    assert stored.state == state
    assert told in json.dumps({"success": stored.result["success"]} | stored.result)
    assert not CookieJar.objects.exists()


def test_the_jar_is_bounded():
    page = Page()
    page.browser.cookies.load({f"large{number}": "x" * 4000 for number in range(20)} | {"basket": "1"})
    page.exchange()
    many = [setting(f"set{number}", "y" * 1000) for number in range(50)]
    assert page.call(*many, setting("huge", "z" * 5000))["basket"] == "1"
    seen = page.call()
    assert ("set49" in seen, "huge" in seen) == (True, False)
    assert len(str(seen)) < 33_000


def test_other_callers_have_a_jar_for_their_session(user):
    Inbox.objects.update(allowed_origins=["https://other.example"])
    key = ApiKey.issue(inbox=Inbox.objects.get(), user=user)[1]
    for headers in ({"Origin": "https://other.example"}, {"Authorization": f"Bearer {key}"}):
        browser = Client()
        browser.cookies["theirs"] = "1"
        caller = Page(browser, **headers)
        assert "exchangeCookies" not in caller.opened
        caller.call(setting("basket", "1"))
        assert not caller.post("sessions/current/cookies/").cookies
        assert caller.call() == {"basket": "1"}
        assert Page(browser, **headers).call() == {}


def test_each_chat_has_a_jar():
    chat, to_set[:] = Chat(), [setting("basket", "1")]
    with scripted_model(*[call("view", place="shop"), "Done."] * 3):
        for each in (chat, chat, Chat()):
            each.send("Go")
    assert sent_to_view[-3:] == [{}, {"basket": "1"}, {}]


def test_a_site_without_view_tools_stores_nothing():
    with registry.isolated(empty=True):
        page = Page()
        page.browser.cookies["basket"] = "1"
        assert "exchangeCookies" not in page.opened
        page.exchange()
    assert not CookieJar.objects.exists()
