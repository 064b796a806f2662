from decimal import Decimal

import pytest
from pydantic import BaseModel, Field
from rest_framework.permissions import AllowAny, IsAuthenticated

from masheev_django import Chat, view_tool
from masheev_django.testing import call, call_tool, scripted_model
from masheev_django.tools import InvalidArguments, registry

from .conftest import context, expose, run
from .store.models import Order

pytestmark = pytest.mark.usefixtures("store")


def test_one_line_exposes_an_endpoint(store):
    view_tool("v1:order-detail")
    tool = registry.get("v1_order_detail")
    assert tool.description == "The customer's orders."
    assert tool.parameters == {
        "type": "object",
        "properties": {"pk": {"type": "integer"}},
        "required": ["pk"],
    }
    assert run(tool.name, store.ctx, pk=store.own.pk)["data"]["total"] == "19.90"


def test_an_application_namespace_works_too(store):
    expose("api:order-detail")
    assert run("view", store.ctx, pk=store.own.pk)["success"]


@pytest.mark.parametrize("whose", ["others", "elsewhere"])
@pytest.mark.parametrize("method", ["GET", "PATCH", "DELETE"])
def test_another_users_or_tenants_object_is_out_of_reach(store, whose, method):
    expose("v1:order-detail", method=method)
    order = getattr(store, whose)
    result = run("view", store.ctx, pk=order.pk, **({"title": "Mine"} if method == "PATCH" else {}))
    assert not result["success"]
    assert "404" in result["error"]
    assert "Secret" not in str(result)
    assert Order.objects.get(pk=order.pk).title == "Secret"


def test_the_visitors_host_chooses_the_tenant(store, user):
    expose("v1:order-list")
    listed = run("view", context(user, host="other.localhost"))["data"]["results"]
    assert [order["id"] for order in listed] == [store.elsewhere.pk]


def test_a_patch_sends_only_what_was_given(store):
    tool = expose("v1:order-detail", method="PATCH")
    assert tool.parameters["required"] == ["pk"]
    assert list(tool.parameters["properties"]) == ["pk", "title", "note", "status", "total", "due"]
    assert tool.parameters["properties"]["status"]["enum"] == ["o", "s"]
    assert tool.parameters["properties"]["status"]["description"] == "o: Open, s: Shipped"
    assert run("view", store.ctx, pk=store.own.pk, status=" S ", title=None, due=None)["success"]
    store.own.refresh_from_db()
    assert (store.own.status, store.own.title, store.own.note) == ("s", "Lamp", "Ring twice")


def test_creating_runs_as_the_visitor_and_reports_the_serializers_errors(store, user):
    assert expose("v1:order-list", method="POST").parameters["required"] == ["title"]
    created = run("view", store.ctx, title="Desk", total=0.1)["data"]
    assert Order.objects.filter(pk=created["id"], owner=user, total=Decimal("0.10")).exists()
    refused = run("view", store.ctx, title=" ")
    assert not refused["success"]
    assert refused["data"] == {"title": ["This field may not be blank."]}


def test_fields_narrows_what_the_model_may_set(store):
    tool = expose("v1:order-detail", method="PATCH", fields=["note"])
    with pytest.raises(InvalidArguments, match="total: no such parameter"):
        tool.parse({"pk": store.own.pk, "total": 0})


def test_an_action_takes_its_own_nested_serializer(store):
    view_tool(
        "v1:order-refund",
        method="post",
        name="refund",
        needs_approval=lambda ctx, amount: "staff" if amount > 100 else True,
        confirm="Refund {amount:.2f} for {lines[0].sku}?",
    )
    tool = registry.get("refund")
    assert tool.description == "Refund part of an order."
    assert tool.parameters["properties"]["lines"]["items"]["required"] == ["sku"]
    arguments = {"pk": store.own.pk, "amount": "100.1", "lines": [{"sku": "A"}]}
    assert tool.approver(store.ctx, tool.parse(arguments)) == "staff"
    assert tool.sentence(store.ctx, tool.parse(arguments)) == "Refund 100.10 for A?"
    assert run("refund", store.ctx, **arguments)["data"] == {
        "amount": "100.10",
        "lines": [{"sku": "A", "quantity": 1}],
    }


def test_an_action_does_not_inherit_the_objects_fields(store):
    assert list(expose("v1:order-ship", method="POST").parameters["properties"]) == ["pk"]
    result = run("view", store.ctx, pk=store.own.pk)
    assert result == {"success": True, "events": {"shipped": None, "changed": None}}


@pytest.mark.parametrize(
    ("arguments", "titles"),
    [
        ({}, ["Lamp", "Desk"]),
        ({"page": 2}, ["Rug"]),
        ({"size": 1}, ["Lamp"]),
        ({"search": "rug"}, ["Rug"]),
        ({"ordering": "-total"}, ["Desk", "Lamp"]),
        ({"status": "s"}, ["Desk"]),
        ({"gift": False}, ["Desk", "Rug"]),
        ({"gift": True}, ["Lamp"]),
        ({"total_min": 10, "total_max": 20}, ["Lamp"]),
    ],
)
def test_a_list_is_paged_filtered_searched_and_ordered(store, user, arguments, titles):
    Order.objects.create(owner=user, title="Desk", total=90, status="s")
    Order.objects.create(owner=user, title="Rug", total=5)
    expose("v1:order-list")
    assert [order["title"] for order in run("view", store.ctx, **arguments)["data"]["results"]] == titles


def test_a_schema_lists_no_rows_and_makes_no_query(django_assert_num_queries):
    with django_assert_num_queries(0):
        properties = expose("v1:order-list").parameters["properties"]
    assert properties["owner"] == {"type": "integer"}
    assert properties["ordering"]["enum"] == ["total", "-total"]


def test_filters_declared_as_fields_and_offsets_are_found(store):
    tool = expose("plain")
    assert {"total__gte", "status", "status__in", "limit", "offset"} < set(tool.parameters["properties"])
    found = run("view", total__gte=1, status__in="o,s", limit=1, ordering="-id")["data"]
    assert (found["count"], found["results"][0]["title"]) == (1, "Lamp")


def test_a_pydantic_model_describes_a_view_without_a_serializer():
    class Booking(BaseModel):
        guests: int = Field(gt=0, alias="guestCount")
        room: str = "any"
        note: str | None = None

    tool = expose("echo", method="POST", params=Booking)
    assert run("view", guestCount=2)["data"] == {"guestCount": 2, "room": "any"}
    with pytest.raises(InvalidArguments, match="guestCount"):
        tool.parse({"guestCount": 0})


def test_unsafe_methods_need_approval_unless_declared_otherwise(store):
    assert expose("v1:order-detail", name="read").approver(store.ctx, {}) is None
    assert expose("v1:order-detail", name="drop", method="DELETE").approver(store.ctx, {}) == "visitor"
    assert expose("echo", method="POST", needs_approval=False).approver(store.ctx, {}) is None


@pytest.mark.parametrize(
    ("url_name", "options", "advice"),
    [
        ("v1:order-detial", {}, "try v1:order-detail"),
        ("v1:order-ship", {}, "set method= to POST"),
        ("unnamed", {}, "group without a name"),
        ("v1:order-list", {"fields": ["colour"]}, "fields names 'colour'"),
        ("v1:order-list", {"method": "POST", "fields": ["note"]}, "leaves out 'title'"),
        ("v1:order-detail", {"confirm": "Show {id}?"}, "the arguments are: pk"),
        ("plain", {"description": ""}, "give it description="),
    ],
)
def test_a_misdeclared_view_is_reported_and_withheld(store, url_name, options, advice):
    tool = expose(url_name, **options)
    [problem] = registry.problems()
    assert advice in problem
    assert not tool.allows(store.ctx)


def test_a_change_waits_for_the_visitor_and_then_happens_as_them(store, user):
    expose("v1:order-detail", method="PATCH", confirm="Rename order {pk} to {title}?")
    with scripted_model(call("view", pk=store.own.pk, title="Desk"), "Renamed.") as model:
        chat = Chat(user=user)
        assert chat.send("Rename it").pending_approval.sentence == f"Rename order {store.own.pk} to Desk?"
        assert not Order.objects.filter(title="Desk").exists()
        assert chat.approve().content == "Renamed."
    assert '"title":"Desk"' in model.results[0]


def test_call_tool_meets_the_views_own_checks(store, user, other_user):
    expose("v1:order-detail")
    assert call_tool("view", pk=store.own.pk, user=user).data["title"] == "Lamp"
    assert "404" in call_tool("view", pk=store.own.pk, user=other_user).error
    assert not call_tool("view", pk=store.own.pk).success


class IsMember(IsAuthenticated):
    def has_permission(self, request, view):
        return super().has_permission(request, view) and request.user.is_active


class MayRead(IsAuthenticated):
    def has_permission(self, request, view):
        return request.method == "GET" or super().has_permission(request, view)


@pytest.mark.parametrize(
    ("permission", "offered"),
    [(IsMember, False), (MayRead, True), (IsMember & AllowAny, False), (IsMember | AllowAny, True)],
)
def test_guests_are_offered_a_view_only_if_its_permissions_might_admit_them(monkeypatch, permission, offered):
    monkeypatch.setattr("tests.tools.store.api.Plain.permission_classes", [permission])
    assert expose("plain").public is offered
