"""A view tool takes a form as the page shows it, and changes only what the model named."""

from urllib.parse import parse_qs

import pytest
from django.contrib.auth.models import Group
from pydantic import BaseModel

from masheev_django import Chat
from masheev_django.testing import call, scripted_model
from masheev_django.tools import ToolError, registry

from .conftest import TEMPLATES, context, expose, run
from .store import pages
from .store.models import Order

pytestmark = pytest.mark.usefixtures("store")
BOX = "<input name=q value=old>"
NO = "<input type=submit name=b value=No>"
FORMS = [
    "<input type=hidden name=a value='1 &amp; 2'><input name=b><input value=nameless>"
    "<input type=reset name=r>",
    "<input type=checkbox name=a checked><input type=checkbox name=b>"
    "<input type=checkbox name=a value=2 checked>",
    "<input type=hidden name=a value=0><input type=checkbox name=a value=1 checked>",
    "<input type=radio name=a value=1 checked><input type=radio name=a value=2 checked>"
    "<input type=radio name=b>",
    "<select name=a><option disabled>x<option> two  words <option>z</select>"
    "<select name=b multiple><option>x</select>",
    "<select name=a><option selected>x<option selected value>y</select><select name=b size=2>"
    "<option>x</select>",
    "<select name=a multiple><option selected>x<optgroup disabled><option selected>y</optgroup></select>",
    "<textarea name=a>\n\nTwo\nlines &lt;b></textarea><textarea name=b></textarea>",
    "<input name=a value=1 disabled><fieldset disabled><input name=b value=2></fieldset>"
    "<input name=c readonly>",
    "<template><input name=a></template><noscript><input name=b></noscript><div hidden><input name=c></div>",
    "<button type=button name=a>No</button><button name=b value=1>Yes</button>",
    "<input name=a form=other value=1></form><form id=other></form><input name=b value=2 form=ours><form>",
    "</div><input name=a value=late></form><input name=b value=outside><form>",
]


class Title(BaseModel):
    title: str
    note: str = ""


def post(html, *, button=None, **arguments):
    pages.HAND_WRITTEN[:] = [html]
    with registry.isolated():
        expose("by-hand", method="POST", fields=list(arguments), button=button)
        result = run("view", **arguments)
    return result["data"]["body"] if result["success"] else result["error"]


def card(tool, ctx, **arguments):
    return tool.sentence(ctx, tool.parse(arguments))


def test_a_form_is_sent_as_chromium_sends_it(page):
    sent = []

    def answer(route):
        sent.append(route.request.post_data)
        route.fulfill(body=html, content_type="text/html")

    page.route("**/*", answer)
    for controls in FORMS:
        go = "" if "<button" in controls else "<button form=ours>Go</button>"
        html = f"<div><form method=post id=ours>{BOX}{controls}{go}</form></div>"
        page.goto("http://localhost/pages/by-hand/")
        page.fill("[name=q]", "new")
        with page.expect_navigation():
            page.press("[name=q]", "Enter")
        assert post(html, q="new") == parse_qs(sent[-1], keep_blank_values=True), controls


@pytest.mark.parametrize("params", [None, pages.NoteForm, Title])
def test_a_function_views_edit_keeps_what_was_not_named(store, params):
    assert expose("page-edit", method="POST", params=params).parameters["required"][-1] == "pk"
    assert run("view", store.ctx, pk=store.own.pk, title="Shade")["data"] == {
        "messages": ["Shade was saved."],
        "redirected_to": "/orders/",
        "response": f"Your orders\nShade (/orders/{store.own.pk}/) | 19.90 | [2]",
    }
    assert Order.objects.values_list("title", "note", "gift").get(pk=store.own.pk) == (
        "Shade",
        "Ring twice",
        True,
    )


def test_a_form_view_with_initial_values_is_an_edit_by_either_of_its_urls():
    schema = expose("article", method="POST").parameters
    assert (list(schema["properties"]), schema.get("required")) == (["pk", "slug", "title", "text"], None)
    assert schema["properties"]["text"]["description"] == "Plain text. No links"
    kept = {"title": "Milk", "text": "Boil water.", "revision": 7}
    assert run("view", pk=1, title="Milk")["data"] == kept | {"pk": 1}
    assert run("view", slug="tea", title="Milk")["data"] == kept | {"slug": "tea"}
    for neither_or_both in ({}, {"pk": 1, "slug": "tea"}):
        with pytest.raises(ToolError, match="Give pk or else slug"):
            run("view", **neither_or_both)


def test_a_form_is_fetched_from_a_view_that_hands_the_request_on():
    pages.HAND_WRITTEN[:] = ["<form method=post><input name=title><input name=note value=kept></form>"]
    expose("delegating", method="POST", params=Title)
    assert run("view", title="New")["data"]["body"] == {"title": ["New"], "note": ["kept"]}


def test_a_view_that_saves_on_a_get_is_left_as_it_was(store):
    tool = expose("saves-on-get", method="POST")
    with pytest.raises(ToolError):
        card(tool, store.ctx, pk=store.own.pk, gift=False)
    assert not run("view", store.ctx, pk=store.own.pk, gift=False)["success"]
    assert Order.objects.values_list("note", "gift").get(pk=store.own.pk) == ("Ring twice", True)
    assert "saved" not in store.ctx.session


def test_a_view_that_never_looks_at_the_method_is_not_fetched(store):
    tool = expose("cart", method="POST")
    assert card(tool, store.ctx, sku="a") == ""
    assert "cart" not in store.ctx.session


def test_a_form_on_another_page_must_post_to_the_view(store):
    expose("only-post", method="POST", form_page="page-edit")
    assert "did not show the form" in run("view", store.ctx, pk=store.own.pk, title="Shade")["error"]
    assert Order.objects.get(pk=store.own.pk).title == "Lamp"


def test_a_button_picks_its_form_and_is_sent():
    html = f"""<form method=post action=/elsewhere/>{BOX}<button name=add></button></form>
        <form method=post>{BOX}<button name=act value=keep>Keep</button>
        <button name=act value=drop>Drop it</button></form>
        <form method=post>{BOX}<button name=add></button></form>"""
    for button in ("drop", "act=drop", "Drop it"):
        assert post(html, button=button, q="x") == {"q": ["x"], "act": ["drop"]}
    assert post(html, button="add", q="x") == {"q": ["x"], "add": [""]}
    assert "needs button=" in post(html, q="x")
    assert "no form with the button 'burn'" in post(html, button="burn", q="x")


def test_of_several_named_buttons_none_is_pressed_by_guess(store):
    buttons = "<button name=delete>Delete</button><button name=save>Save</button>"
    assert post(f"<form method=post>{BOX}{buttons}</form>", q="x").endswith("button=: 'Delete', 'Save'.")
    assert post(f"<form method=post>{BOX}{buttons}<button>Go</button></form>", q="x") == {"q": ["x"]}
    tool = expose("by-hand", method="POST", fields=["q"], button="save")
    assert card(tool, store.ctx, q="x") == "View. Q: “old” → “x” [Save]"


@pytest.mark.parametrize(
    ("url_name", "method"), [("resend", "POST"), ("purge", "DELETE"), ("remind", "POST")]
)
def test_a_view_whose_get_acts_is_not_fetched(store, mailoutbox, url_name, method):
    assert card(expose(url_name, method=method), store.ctx) == ""
    assert not mailoutbox
    assert run("view", store.ctx)["success"]
    assert len(mailoutbox) == 1


def test_a_form_whose_page_sends_mail_is_not_fetched_for_the_card(store, mailoutbox):
    assert card(expose("announce", method="POST"), store.ctx, q="x") == ""
    assert not mailoutbox


def test_a_cards_fetch_leaves_no_row_and_runs_no_commit_hook(store, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks() as hooks:
        assert card(expose("invite", method="POST"), store.ctx, q="x") == "View. Q: “x”"
    assert (hooks, Group.objects.exists()) == ([], False)


def test_an_edit_whose_page_breaks_is_not_posted_in_part(store):
    expose("review", method="POST", params=Title)
    Order.objects.all().delete()
    assert "did not show the form" in run("view", store.ctx, title="Shade")["error"]


def test_a_button_or_form_that_posts_to_another_query_is_not_taken_for_the_plain_one():
    delete = "<button formaction='?delete=1'>Delete</button>"
    pages.HAND_WRITTEN[:] = [f"<form method=post action='?for=茶'>{BOX}{delete}<button>Save</button></form>"]
    expose("by-hand", method="POST", fields=["q"], name="save")
    assert run("save", q="x")["data"]["query"] == {"for": "茶"}
    rows = (f"<form method=post action='?id={n}'>{BOX}<button>Save {n}</button></form>" for n in "12")
    assert post("".join(rows), q="x").endswith("button=: 'Save 1', 'Save 2'.")


def test_an_empty_error_list_is_no_error(store, monkeypatch):
    monkeypatch.setitem(
        TEMPLATES, "form.html", "<form method=post><ul class=errorlist></ul>{{ form }}</form>"
    )
    expose("page-edit", method="POST")
    assert run("view", store.ctx, pk=store.own.pk, title="Shade")["success"]


@pytest.mark.parametrize(
    ("buttons", "is_reported"),
    [
        ("{% if order %}{{ form }}{% endif %}<button name=a>{% trans 'Yes' %}</button>" + NO, True),
        ("<button name=a>Yes</button>" + NO + "<button>Save</button>", False),
        ("{% if order %}<button name=a>Yes</button>{% else %}" + NO + "{% endif %}", False),
        ("{% include 'save.html' %}<button name=a>Yes</button>" + NO, False),
        ("{# <button name=a>Yes</button> #}" + NO, False),
    ],
)
def test_check_asks_for_a_button_where_the_template_surely_has_several(monkeypatch, buttons, is_reported):
    monkeypatch.setitem(TEMPLATES, "review.html", f"{{% load i18n %}}<form method=post>{buttons}</form>")
    expose("review", method="POST", params=Title)
    expose("review", method="POST", params=Title, name="decided", button="a")
    assert [each.endswith("one of 'a', 'b=No'.") for each in registry.problems()] == [True] * is_reported


def test_check_finds_the_template_that_a_generic_view_names_after_its_model(monkeypatch):
    html = f"<form method=post>{{{{ form }}}}<button name=a>Yes</button>{NO}</form>"
    monkeypatch.setitem(TEMPLATES, f"{Order._meta.app_label}/order_form.html", html)
    expose("generic-edit", method="POST")
    assert "give button=" in registry.problems()[0]


def test_a_model_form_that_is_not_shown_is_never_posted_in_part(store):
    expose("drawn-elsewhere", method="POST")
    assert not run("view", store.ctx, pk=store.own.pk, title="Shade", status="o")["success"]
    assert Order.objects.values_list("title", "note").get(pk=store.own.pk) == ("Lamp", "Ring twice")


def test_a_prefixed_form_shown_again_is_not_passed_off_as_accepted():
    expose("rejecting", method="POST", params=Title)
    assert "may not have been accepted" in run("view", title="x")["data"]["note"]


def test_a_declared_default_is_filled_in():
    class Quantity(BaseModel):
        quantity: int = 5

    pages.HAND_WRITTEN[:] = ["<form method=post><input name=quantity value=1></form>"]
    expose("by-hand", method="POST", params=Quantity)
    assert run("view")["data"]["body"] == {"quantity": ["5"]}


def test_a_hidden_value_picks_among_the_forms_of_a_list():
    rows = (
        f"<form method=post><input type=hidden name=id value={n}><input name=n value={n}></form>"
        for n in "12"
    )
    assert post("".join(rows), id="2") == {"id": ["2"], "n": ["2"]}


@pytest.mark.parametrize(
    ("control", "refusal"),
    [
        (
            "<select name=a><option value=1>One<option value=2 disabled>Two</select>",
            "The choices are: 1 (One)",
        ),
        ("<label><input type=radio name=a value=1> One</label>", "The choices are: 1 (One)"),
        ("<input name=a disabled>", "no such field"),
        ("<input name=a readonly>", "no such field"),
        ("<input name=a type=password>", "no such field"),
        ("", "no such field"),
    ],
)
def test_what_a_visitor_could_not_enter_is_refused(control, refusal):
    assert post(f"<form method=post>{control}</form>", a="2").endswith(
        (refusal, f"{refusal} to fill; leave it out")
    )


def test_of_many_choices_the_likeliest_come_first():
    options = "".join(f"<option value={n}>Place {n}" for n in range(200))
    refusal = post(
        f"<form method=post><select name=a>{options}<option value=DE>Germany</select></form>", a="germany"
    )
    assert "The choices are: DE (Germany), " in refusal
    assert refusal.endswith("and 151 more")


def test_a_formsets_rows_are_changed_by_their_ids(store):
    tool = expose("edit-all", method="POST")
    expose("edit-all", name="show")
    assert f"[row {store.own.pk}, total: 19.90]" in run("show", store.ctx)["data"]
    rows = [{"row": store.own.pk, "total": 7}, {"row": store.elsewhere.pk, "DELETE": True}]
    assert (
        card(tool, store.ctx, rows=rows) == "View. Lamp, Total: “19.90” → “7”; Secret, Delete: “no” → “yes”"
    )
    assert (
        f"{store.own.pk} (Lamp)"
        in run("view", store.ctx, rows=[{"row": store.others.pk, "total": 1}])["error"]
    )
    assert run("view", store.ctx, rows=rows)["success"]
    assert list(Order.objects.filter(owner=store.ctx.user).values_list("title", "total")) == [("Lamp", 7)]


def test_a_null_in_a_row_never_blanks_the_field(store):
    expose("edit-all", method="POST")
    run("view", store.ctx, rows=[{"row": store.own.pk, "title": None, "total": 7}])
    assert Order.objects.values_list("title", "total").get(pk=store.own.pk) == ("Lamp", 7)


def test_the_card_has_labels_and_old_and_new_values(store):
    tool = expose("page-edit", method="POST", name="edit_order")
    sentence = card(tool, store.ctx, pk=store.own.pk, note=None, gift=False, title="A”;\nB")
    assert sentence == 'Edit order: Lamp. Title: “Lamp” → “A"; B”; Note: “Ring twice” → —; Gift: “yes” → “no”'
    api = expose("v1:order-detail", method="PATCH", name="change")
    assert card(api, store.ctx, pk=store.own.pk, note="Knock") == "Change: Lamp. Note: “Ring twice” → “Knock”"


def test_an_approval_is_void_once_the_old_value_has_changed(store, user):
    expose("page-edit", method="POST")
    chat = Chat(user=user)
    with scripted_model(call("view", pk=store.own.pk, note="Knock"), "It has changed."):
        assert "“Ring twice” → “Knock”" in chat.send("Change my note").pending_approval.sentence
        Order.objects.update(note="Leave it next door")
        chat.approve()
    assert Order.objects.get(pk=store.own.pk).note == "Leave it next door"


def test_a_get_form_gives_parameters():
    assert expose("find").parameters["required"] == ["q"]
    assert run("view", q="lamp")["data"] == {"q": "lamp"}


@pytest.mark.parametrize(
    ("url_name", "options", "advice"),
    [
        ("password", {}, "'new_password1' is a password"),
        ("by-hand", {"fields": ["password1"]}, "'password1' is a password"),
        ("only-post", {"params": Title}, "name the page with form_page="),
        ("demanding", {}, "it reads 'code' from the request"),
        ("page-edit", {"form_page": "page-edti"}, "try page-edit"),
        ("page-edit", {"fields": ["colour"]}, "fields names 'colour'"),
        ("page-edit", {"select": "p >"}, "not a CSS selector"),
    ],
)
def test_check_reports_a_tool_that_cannot_work(url_name, options, advice):
    expose(url_name, method="POST", **options)
    [problem] = registry.problems()
    assert advice in problem


@pytest.mark.parametrize("url_name", ["page-edit", "guarded", "ninja:read"])
def test_a_view_behind_a_decorator_is_not_offered_to_guests(store, url_name):
    tool = expose(url_name)
    assert (tool.allows(context()), tool.allows(store.ctx)) == (False, True)
