from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel

from masheev_django.tools import InvalidArguments, model_text

from .conftest import context, expose, run
from .store.models import Order
from .store.views import OrderForm

pytestmark = pytest.mark.usefixtures("store")
FULL_FORM = {"title": "Lamp", "note": None, "status": "o", "total": 5, "gift": False, "due": None}


class Code(BaseModel):
    code: str


def test_a_page_becomes_compact_text_without_tokens_or_scripts(store):
    assert list(expose("orders").parameters["properties"]) == ["page"]
    assert run("view", store.ctx)["data"] == f"Your orders\nLamp (/orders/{store.own.pk}/) | 19.90 | [2]"


def test_an_edit_keeps_the_fields_that_were_left_out(store, user):
    due = datetime(2030, 5, 1, 22, 30, tzinfo=UTC)
    Order.objects.update(due=due)
    assert expose("edit", method="POST").parameters["required"] == ["pk"]
    ctx = context(user, language="de", time_zone="Asia/Tokyo")
    assert run("view", ctx, pk=store.own.pk, title="Lämp & co")["data"]["redirected_to"] == "/done/"
    order = Order.objects.get(pk=store.own.pk)
    assert (order.title, order.note, order.gift) == ("Lämp & co", "Ring twice", True)
    assert (order.total, order.due) == (Decimal("19.90"), due)


def test_an_edit_can_clear_untick_and_set_a_split_field(store):
    expose("edit", method="POST")
    assert run("view", store.ctx, pk=store.own.pk, note=None, gift=False, due="2030-01-02T03:04Z")["success"]
    order = Order.objects.get(pk=store.own.pk)
    assert (order.note, order.gift, order.due) == ("", False, datetime(2030, 1, 2, 3, 4, tzinfo=UTC))


@pytest.mark.parametrize("url_name", ["edit", "delete"])
@pytest.mark.parametrize("whose", ["others", "elsewhere"])
def test_another_users_or_tenants_object_cannot_be_changed(store, url_name, whose):
    expose(url_name, method="POST")
    result = run("view", store.ctx, pk=getattr(store, whose).pk)
    assert "404" in result["error"]
    assert Order.objects.filter(title="Secret").count() == 2


def test_a_delete_view_deletes(store):
    expose("delete", method="POST")
    assert run("view", store.ctx, pk=store.own.pk)["success"]
    assert not Order.objects.filter(pk=store.own.pk).exists()


def test_a_form_view_gets_its_prefix_lists_and_initial_values():
    assert expose("contact", method="POST").parameters["required"] == ["email"]
    sent = {"email": "a@example.com", "topics": ["bill", "post"]}
    assert run("view", **sent)["data"] == sent | {"urgency": 3, "weight": None}


def test_a_localised_number_keeps_its_value(settings):
    settings.USE_THOUSAND_SEPARATOR = True
    expose("contact", method="POST")
    assert (
        run("view", context(language="de"), email="a@example.com", weight="1.500")["data"]["weight"]
        == "1.500"
    )


def test_a_filter_view_takes_its_filters(store):
    expose("search")
    assert "Lamp" in run("view", store.ctx, total_min=10)["data"]
    assert "Lamp" not in run("view", store.ctx, total_min=20)["data"]


def test_a_form_with_errors_is_a_failure():
    expose("contact", method="POST")
    result = run("view", email="nobody")
    assert not result["success"]
    assert result["data"] == {"email": ["Enter a valid email address."]}


def test_a_function_views_form_errors_and_messages_are_read(store):
    expose("edit-by-function", method="POST", params=OrderForm)
    refused = run("view", store.ctx, pk=store.own.pk, **FULL_FORM | {"title": " "})
    assert not refused["success"]
    assert "This field is required." in refused["data"]
    assert run("view", store.ctx, pk=store.own.pk, **FULL_FORM)["data"]["messages"] == ["Saved."]


def test_a_model_form_that_cannot_be_prefilled_needs_every_field(store):
    expose("edit-by-function", method="POST", params=OrderForm)
    refused = run("view", store.ctx, pk=store.own.pk, title="Shade", status="o", total=5)
    assert "every field must be given: add note, gift, due" in refused["error"]
    assert Order.objects.get(pk=store.own.pk).title == "Lamp"


def test_a_hand_written_form_shown_again_is_not_passed_off_as_accepted():
    expose("answer", method="POST", params=Code)
    assert "may not have been accepted" in model_text(run("view", kind="form", code="1"))


def test_an_error_message_with_a_redirect_is_a_failure():
    expose("answer", method="POST")
    assert run("view", kind="refusal") == {"success": False, "error": "Too late to cancel."}


@pytest.mark.parametrize("url_name", ["edit", "edit-by-function"])
def test_a_login_redirect_is_a_failure(store, url_name):
    expose(url_name, method="POST")
    assert "must sign in" in run("view", pk=store.own.pk)["error"]


def test_an_async_view_sees_the_visitor_and_this_transaction(store):
    expose("async")
    assert run("view", store.ctx)["data"] == {"user": "customer", "orders": 3}


@pytest.mark.parametrize(
    ("options", "url", "body"),
    [
        ({}, "http://testserver/inspect/?code=a%26b%3D%C3%A9", ""),
        ({"method": "POST"}, "http://testserver/inspect/", "code=a%26b%3D%C3%A9"),
        ({"method": "POST", "encoding": "json"}, "http://testserver/inspect/", '{"code":"a&b=é"}'),
        ({"method": "PUT"}, "http://testserver/inspect/", '{"code":"a&b=é"}'),
    ],
)
def test_arguments_travel_as_the_method_expects(options, url, body):
    expose("inspect", params=Code, **options)
    seen = run("view", code="a&b=é")["data"]
    assert (seen["url"], seen["body"]) == (url, body)


@pytest.mark.parametrize("name", ["a/b", "a b?x=1#y", "%2e%2e", "100%", "日本語"])
def test_a_path_argument_arrives_as_it_was_given(name):
    expose("files:file")
    assert run("view", shop="north", name=name)["data"]["kwargs"] == {"shop": "north", "name": name}


@pytest.mark.parametrize(
    "arguments",
    [{"name": name} for name in ("secret", "../../../crash", "a/./b", "", "a\0", "a\nb")]
    + [{"shop": shop} for shop in ("a/files/b", "..", "a\n")],
)
def test_arguments_cannot_reach_another_url(arguments):
    with pytest.raises(InvalidArguments):
        expose("files:file").parse({"shop": "north", "name": "a"} | arguments)


def test_a_detail_tool_cannot_reach_a_list_action(store, monkeypatch):
    monkeypatch.setattr("tests.tools.store.api.Orders.serializer_class", None)  # so `pk` is any text
    tool = expose("v1:order-detail")
    for pk in ("export", f"{store.own.pk}/ship", "1.json"):
        with pytest.raises(InvalidArguments, match="cannot address"):
            tool.parse({"pk": pk})


@pytest.mark.parametrize("debug", [False, True])
def test_server_errors_and_debug_pages_never_reach_the_model(settings, debug):
    settings.DEBUG = debug
    expose("crash", name="crash")
    expose("answer")
    assert run("crash") == run("view", kind="unavailable") == {"success": False, "error": "The tool failed."}
    suspicious = run("view", kind="suspicious")
    assert not suspicious["success"]
    assert len(model_text(suspicious)) < 100


def test_a_write_whose_view_breaks_is_not_said_to_have_changed_nothing():
    expose("crash", method="POST")
    assert "may or may not have been made" in run("view")["error"]


def test_an_endless_stream_is_cut_and_a_file_is_only_named(configure):
    configure(LIMITS={"RESULT_BYTES": 1000})
    expose("answer")
    assert "shortened" in run("view", kind="stream")["data"]
    assert "application/pdf" in run("view", kind="file")["data"]


def test_an_error_message_fails_the_call_even_if_the_page_has_shown_it(store):
    expose("answer", method="POST")
    assert run("view", store.ctx, kind="shown-refusal")["error"] == "Too late to cancel."


def test_a_message_that_was_waiting_is_neither_this_calls_nor_used_up(store, settings):
    settings.MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
    expose("answer", method="POST")
    assert not run("view", store.ctx, kind="refusal")["success"]
    waiting = dict(store.ctx.session.items())
    assert "Too late" in str(waiting)
    assert run("view", store.ctx, kind="file")["success"]
    assert dict(store.ctx.session.items()) == waiting
