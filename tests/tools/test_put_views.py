"""A PUT changes only what the model named, whatever defaults the view has."""

from copy import deepcopy
from typing import Literal

import pytest
from django.http import Http404, JsonResponse
from django.urls import path
from django.views import View
from ninja import Form, NinjaAPI, PatchDict, Schema
from pydantic import BaseModel, Field
from rest_framework import generics, serializers

from masheev_django.tools import ToolError, registry

from .conftest import context, expose, run

pytestmark = [pytest.mark.django_db, pytest.mark.urls(__name__)]

START = {
    "title": "Lamp",
    "priority": 5,
    "gift": True,
    "tags": ["home"],
    "address": {"city": "Leeds", "country": "FR"},
    "lines": [{"sku": "a", "quantity": 3}],
}
ROWS = {}


@pytest.fixture(autouse=True)
def _rows(settings):
    # Django reads a form only from a POST.
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "ninja.compatibility.files.fix_request_files_middleware"]
    ROWS.clear()
    ROWS[1] = deepcopy(START)


def row(pk):
    if pk not in ROWS:
        raise Http404
    return ROWS[pk]


class AddressSerializer(serializers.Serializer):
    city = serializers.CharField()
    country = serializers.CharField(default="GB")


class LineSerializer(serializers.Serializer):
    sku = serializers.CharField()
    quantity = serializers.IntegerField(default=1)


class TaskSerializer(serializers.Serializer):
    title = serializers.CharField()
    priority = serializers.IntegerField(default=0)
    gift = serializers.BooleanField(required=False)
    tags = serializers.ListField(child=serializers.CharField(), default=list)
    address = AddressSerializer(required=False)
    lines = LineSerializer(many=True, required=False)

    def update(self, instance, validated_data):
        instance.update(validated_data)
        return instance

    def create(self, validated_data):
        return ROWS.setdefault(2, validated_data)


class Blind(generics.UpdateAPIView):
    serializer_class = TaskSerializer
    authentication_classes = permission_classes = ()

    def get_object(self):
        return row(self.kwargs["pk"])


class Task(generics.RetrieveAPIView, Blind):
    pass


class Partial(Blind):
    def put(self, request, pk):
        return self.update(request, partial=True)


class Creating(generics.CreateAPIView, Blind):
    def put(self, request, pk):
        return self.create(request)


class Labelled(TaskSerializer):
    priority = serializers.SerializerMethodField()

    def get_priority(self, task):
        return task["priority"] * 100


class ShownOtherwise(Task):
    def get_serializer_class(self):
        return Labelled if self.request.method == "GET" else TaskSerializer


class TitleSerializer(serializers.Serializer):
    title = serializers.CharField()


class ByVisitor(Task):
    def get_serializer_class(self):
        return TitleSerializer if getattr(self, "swagger_fake_view", False) else TaskSerializer


class Address(Schema):
    city: str
    country: str = "GB"


class Line(Schema):
    sku: str
    quantity: int = 1


class Flat(Schema):
    title: str
    priority: int = 0
    gift: bool = Field(False, alias="is_gift")
    tags: list[str] = Field(default_factory=list)


class Whole(Flat):
    address: Address | None = None
    lines: list[Line] = []


api = NinjaAPI(urls_namespace="put")


@api.get("/ninja/{pk}")
@api.get("/form/{pk}", url_name="show_form")
def show(request, pk: int):
    return row(pk)


@api.put("/ninja/{pk}", url_name="ninja")
@api.put("/blind/{pk}", url_name="blind")
def replace(request, pk: int, task: Whole, notify: bool = False):
    ROWS[pk] = task.model_dump()


@api.put("/form/{pk}")
def form(request, pk: int, task: Form[Flat]):
    row(pk).update(task.model_dump())


@api.put("/unset/{pk}")
def unset(request, pk: int, task: Whole):
    row(pk).update(task.model_dump(exclude_unset=True))


@api.put("/patch/{pk}")
def patch(request, pk: int, task: PatchDict[Whole]):
    row(pk).update(task)


class Params(BaseModel):
    title: str
    priority: int = 2
    address: Address | None = None


class Plain(View):
    def get(self, request, pk):
        return JsonResponse(row(pk))

    def put(self, request, pk):
        row(pk).update(Params.model_validate_json(request.body).model_dump())
        return JsonResponse({})


VIEWS = (Task, Blind, Partial, Creating, ShownOtherwise, ByVisitor, Plain)
urlpatterns = [
    *(path(f"{view.__name__}/<int:pk>/", view.as_view(), name=view.__name__) for view in VIEWS),
    path("api/", api.urls),
]


def put(url_name, options=None, **arguments):
    expose(url_name, method="PUT", **options or {})
    return run("view", **{"pk": 1, "title": "Desk"} | arguments)


def card(**arguments):
    tool = registry.get("view")
    return tool.sentence(context(), tool.parse({"pk": 1, "title": "Desk"} | arguments))


@pytest.mark.parametrize(
    ("url_name", "options"),
    [
        ("Task", {}),
        ("Task", {"fields": ["title"]}),
        ("Task", {"params": Params}),
        ("Task", {"params": TitleSerializer}),
        ("Task", {"encoding": "form"}),
        ("ByVisitor", {}),
        ("Partial", {}),
        ("Plain", {"params": Params}),
        ("put:ninja", {}),
        ("put:ninja", {"fields": ["title"]}),
        ("put:ninja", {"params": Params}),
        ("put:form", {}),
        ("put:unset", {}),
        ("put:patch", {}),
    ],
)
def test_what_was_left_out_stays(url_name, options):
    assert put(url_name, options)["success"]
    assert ROWS[1] == START | {"title": "Desk"}
    assert registry.problems() == []


@pytest.mark.parametrize("options", [{}, {"params": Params}])
@pytest.mark.parametrize("url_name", ["Task", "put:ninja"])
def test_a_nested_object_is_completed_and_the_card_shows_only_what_changes(url_name, options):
    expose(url_name, method="PUT", **options)
    assert card(address={"city": "York"}) == (
        "View: Lamp. Title: “Lamp” → “Desk”; "
        'Address: “{"city":"Leeds","country":"FR"}” → “{"city":"York","country":"FR"}”'
    )
    assert run("view", pk=1, title="Desk", address={"city": "York"})["success"]
    assert ROWS[1] == START | {"title": "Desk", "address": {"city": "York", "country": "FR"}}


@pytest.mark.parametrize("url_name", ["Task", "put:ninja"])
def test_a_lists_items_must_give_what_the_old_ones_would_lose(url_name):
    assert "Also give: lines[].quantity." in put(url_name, lines=[{"sku": "b"}])["error"]
    assert run("view", pk=1, title="Desk", priority=0, lines=[{"sku": "b", "quantity": 1}])["success"]
    assert run("view", pk=1, title="Desk", lines=[{"sku": "c"}])["success"]
    assert (ROWS[1]["priority"], ROWS[1]["lines"]) == (0, [{"sku": "c", "quantity": 1}])


@pytest.mark.parametrize(
    ("url_name", "needed"),
    [
        ("Blind", {"priority": 4, "tags": []}),
        ("ShownOtherwise", {"priority": 4}),
        ("put:blind", {"priority": 4, "is_gift": True, "tags": [], "address": None, "lines": []}),
    ],
)
def test_a_value_that_cannot_be_known_is_asked_for_before_anyone_approves(url_name, needed):
    assert f"Also give: {', '.join(needed)}." in put(url_name)["error"]
    with pytest.raises(ToolError, match="Also give"):
        card()
    assert ROWS[1] == START
    assert run("view", pk=1, title="Desk", **needed)["success"]
    assert ROWS[1]["priority"] == 4


def test_a_tool_that_could_never_give_a_value_is_reported():
    assert "cannot give priority" in put("Blind", {"fields": ["title"]})["error"]
    [problem] = registry.problems()
    assert "would reset 'priority'" in problem
    assert ROWS[1] == START


@pytest.mark.parametrize("url_name", ["Creating", "put:ninja"])
@pytest.mark.parametrize(("options", "priority"), [({}, 0), ({"params": Params}, 2)])
def test_a_put_that_creates_gets_the_defaults(url_name, options, priority):
    assert put(url_name, options, pk=2)["success"]
    assert (ROWS[2]["priority"], ROWS[2]["tags"]) == (priority, [])


def test_a_constant_is_sent_and_shown():
    class Urgent(BaseModel):
        title: str
        priority: Literal[9] = 9

    expose("Task", method="PUT", params=Urgent)
    assert card().endswith("Priority: “5” → “9”")
    assert run("view", pk=1, title="Desk")["success"]
    assert ROWS[1] == START | {"title": "Desk", "priority": 9}
