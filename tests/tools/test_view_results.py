"""What the model is told of a page, and of where a redirect leads."""

from dataclasses import replace
from io import StringIO

import pytest
from django.contrib.messages import SUCCESS, WARNING
from django.core.management import CommandError, call_command
from pydantic import BaseModel

from masheev_django import ToolError
from masheev_django.tools import WorkingJar

from .conftest import expose, run
from .store import pages

pytestmark = pytest.mark.usefixtures("store")
PAGE = """<header><a href=/>Shop</a><nav>Menu</nav></header><aside>Offers</aside>
<div id=results><a href=/a/><img alt=Lamp></a><a href=/a/>Lamp</a> <a href=/b/><img alt=Shade></a>
<article><header>New</header>
<select name=size><option value=1>Small<option value=2 disabled>Large</select></article>
<div data-masheev-private><article>Card 4242</article></div><p style="display:none">Gone</p></div>
<nav><a href="?page=2">Next</a></nav><footer>Terms</footer>"""
RESULTS = "Lamp (/a/) Shade (/b/)\nNew\n[size: 1 = Small (chosen), 2 = Large (unavailable)]"


class Next(BaseModel):
    next: str = ""
    part: str = ""
    level: int | None = None


def go(ctx, to="", result=None, **arguments):
    pages.HAND_WRITTEN[:] = [to]
    expose("go", method="POST", params=Next, result=result)
    return run("view", ctx, **arguments)


@pytest.mark.parametrize(
    ("select", "text"),
    [
        (None, f"{RESULTS}\nNext (?page=2)"),
        ("#results, article", RESULTS),
        ("#absent", f"{RESULTS}\nNext (?page=2)"),
    ],
)
def test_a_page_is_its_content_or_the_selected_part(select, text):
    pages.HAND_WRITTEN[:] = [PAGE]
    expose("by-hand", select=select)
    assert run("view")["data"] == text


def test_controls_are_left_out_only_where_their_words_tell_nothing():
    same = "<button type=submit>Update</button> <a href=#>Remove</a> <a href=# aria-haspopup=true>Open</a>"
    pages.HAND_WRITTEN[:] = [
        f"""<form><input type=hidden name=f-INITIAL_FORMS value=2>
        <p><a href=#>Lamp</a> {same} <a href=#>Track</a></p><p><a href=#>Shade</a> {same}</p></form>
        <p><a class=btn href=#voucher>Show more</a> <a class=btn href=#terms>Terms</a>
        <a class="btn disabled" href=#buy>Sold out</a></p><p id=terms>None</p><p>{same}</p>"""
    ]
    expose("by-hand")
    assert run("view")["data"] == "Lamp Open Track\nShade Open\nTerms Sold out\nNone\nUpdate Remove Open"


@pytest.mark.parametrize("storage", ["cookie.CookieStorage", "session.SessionStorage"])
def test_a_page_does_not_use_up_the_flash_messages_that_wait_for_the_visitor(store, settings, storage):
    settings.MESSAGE_STORAGE = f"django.contrib.messages.storage.{storage}"
    ctx = replace(store.ctx, cookie_jar=WorkingJar())
    go(ctx, "https://elsewhere.example/", level=WARNING)
    waiting = dict(ctx.session.items()), ctx.cookie_jar.jar.values_for("/")
    assert any(waiting)
    pages.HAND_WRITTEN[:] = ["/pages/flash/"]
    assert run("view", ctx, level=SUCCESS)["data"]["response"] == {"shown": ["A message."]}
    assert (dict(ctx.session.items()), ctx.cookie_jar.jar.values_for("/")) == waiting


def test_a_page_may_nest_deeper_than_python_recurses():
    pages.HAND_WRITTEN[:] = ["<div>" * 3000 + "Deep"]
    expose("by-hand")
    assert run("view")["data"] == "Deep"


def test_a_redirect_without_a_message_gives_the_page_and_no_verdict(store):
    data = go(store.ctx, "/orders/")["data"]
    assert "Lamp" in data["response"]
    assert "did not say whether" in data["note"]


@pytest.mark.parametrize(
    "to", ["/crash/", "/missing/", "https://elsewhere.example/orders/", "//elsewhere.example/"]
)
def test_a_write_has_not_failed_because_its_next_page_cannot_be_read(store, to):
    result = go(store.ctx, to)
    assert result["success"]
    assert result["data"].keys() == {"redirected_to", "note"}
    assert "nothing shows whether it worked" in result["data"]["note"]


@pytest.mark.parametrize(
    "address",
    ["/cart/a/", "/cart/a/?x=1", "../../cart/a/", "/%63art/a/", "http://testserver/cart/a/", "sign-out"],
)
def test_an_address_from_the_model_is_never_followed(store, address):
    store.ctx.session["kept"] = True
    assert "response" not in go(store.ctx, next=address)["data"]
    assert dict(store.ctx.session.items()) == {"kept": True}


@pytest.mark.parametrize(("to", "part"), [("/{}/a/", "cart"), ("/inspect/{}", "?action=close")])
def test_a_redirect_whose_view_or_query_the_model_chose_is_not_followed(store, to, part):
    assert "response" not in go(store.ctx, to, part=part)["data"]


def test_a_redirect_that_only_carries_the_models_value_is_followed(store):
    assert go(store.ctx, "/pages/tree/{}/", part="lamp")["data"]["response"] == {"address": "lamp/"}


@pytest.mark.parametrize(
    ("to", "level", "verdict"),
    [
        ("/accounts/login/", SUCCESS, "done"),
        ("/accounts/login/?next=/pages/go/", SUCCESS, "done"),
        ("/accounts/login/", None, "unknown"),
        ("/orders/?from=/pages/go/", None, "unknown"),
        ("/orders/", WARNING, "unknown"),
        ("/accounts/login/?next=/pages/go/", None, "refused"),
    ],
)
def test_a_write_is_called_done_or_refused_only_on_evidence(store, settings, to, level, verdict):
    settings.LOGIN_URL = "/accounts/login/"
    result = go(store.ctx, to, level=level)
    assert verdict == (
        "refused" if not result["success"] else "unknown" if "note" in result["data"] else "done"
    )


def test_a_result_function_keeps_the_doubt_about_a_write(store):
    data = go(store.ctx, "/orders/", result=lambda response: response.status_code)["data"]
    assert (data["response"], "did not say" in data["note"]) == (200, True)


def test_a_next_page_that_raises_does_not_fail_the_write(store, settings):
    settings.DEBUG_PROPAGATE_EXCEPTIONS = True
    assert "nothing shows whether it worked" in go(store.ctx, "/crash/")["data"]["note"]


def test_a_result_function_gets_the_response_and_cannot_unsay_a_write(store):
    def refuse(response):
        raise ToolError("Out of stock.")

    expose("inspect", result=lambda response: response.status_code)
    expose("inspect", method="POST", name="refusing", result=refuse)
    expose("inspect", method="POST", name="faulty", result=lambda response: 1 / 0)
    assert run("view")["data"] == 200
    assert run("refusing")["error"] == "Out of stock."
    assert "could not be read" in run("faulty")["data"]


@pytest.mark.parametrize("address", ["a/b/", "/a/b/", "a/b"])
def test_an_unnamed_group_takes_the_views_name_for_it(address):
    expose("tree")
    assert run("view", address=address)["data"] == {"address": "a/b/"}


def test_masheev_tools_prints_what_a_visitor_is_offered(user):
    def printed(*arguments):
        call_command("masheev_tools", *arguments, stdout=(out := StringIO()))
        return out.getvalue()

    expose("find", name="find", description="Find an order.")
    expose("orders", name="orders")
    expose("nowhere", name="broken")
    assert printed("find").startswith("find (about ")
    assert '"required": [\n    "q"' in printed("find")
    assert "orders is not offered" in printed()
    assert "no URL is named 'nowhere'" in printed()
    assert "orders (about " in printed("--user", user.username)
    with pytest.raises(CommandError, match="There is no tool 'lost'"):
        printed("lost")
