import json
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, BeforeValidator

from masheev_django import tool
from masheev_django.client import client_tool
from masheev_django.tools import ClientTool, InvalidArguments, parse_client_tools, registry
from masheev_django.tools.json_values import to_json_value

from .conftest import expose, run


class Line(BaseModel):
    sku: str
    count: int = 1


class Order(BaseModel):
    skus: list[str] | None = None
    ids: list[int] | None = None
    lines: list[Line] | None = None
    line: Line | None = None
    totals: dict[str, float] | None = None
    point: tuple[float, float] | None = None
    limit: int | None = None
    boxes: int = 1
    day: date | None = None
    gift: bool = False
    note: str | None = None
    either: int | str = 0
    size: Literal["large", "Mb", "MB"] = "large"
    mode: Literal["none", "all"] | None = None


def declare(kind):
    """A tool of this kind that takes one `Order`."""

    def place(order: Order):
        """Place."""

    class Input(BaseModel):
        order: Order

    if kind == "client":
        definition = {"name": "place", "parameters": Input.model_json_schema()}
        return ClientTool(**parse_client_tools([definition])[0])
    if kind == "view":
        return expose("echo", method="POST", params=Input)
    tool(place)
    return registry.get("place")


@pytest.fixture(params=["function", "view", "client"])
def place(request, settings):
    settings.ROOT_URLCONF = "tests.tools.store.urls"
    return declare(request.param)


def read(place, order):
    """What the tool would run with, which must also be what an approver is shown."""
    parsed = Order.model_validate(place.parse({"order": order})["order"])
    shown = place.shown_arguments({"order": order})["order"]
    assert Order.model_validate_json(json.dumps(shown), strict=True) == parsed
    return shown


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"skus": '["a1"]'}, {"skus": ["a1"]}),
        ({"skus": "['a1', 'b2']"}, {"skus": ["a1", "b2"]}),
        ({"skus": "a1"}, {"skus": ["a1"]}),
        ({"skus": [1001]}, {"skus": ["1001"]}),
        ({"skus": "null"}, {"skus": None}),
        ({"ids": '["3"]'}, {"ids": [3]}),
        ({"ids": "3"}, {"ids": [3]}),
        ({"line": '{"sku": "a", "count": "2"}'}, {"line": {"sku": "a", "count": 2}}),
        ({"line": {"sku": "a", "count": None}}, {"line": {"sku": "a"}}),
        ({"lines": ['{"sku": "a"}']}, {"lines": [{"sku": "a"}]}),
        ({"lines": {"sku": "a"}}, {"lines": [{"sku": "a"}]}),
        ({"totals": {"net": "1.5"}}, {"totals": {"net": 1.5}}),
        ({"point": "[1, 2.5]"}, {"point": [1, 2.5]}),
        ({"limit": "null", "boxes": "None"}, {"limit": None}),
        ({"limit": "3", "gift": "true"}, {"limit": 3, "gift": True}),
        ({"gift": "False"}, {"gift": False}),
        ({"gift": "no"}, {"gift": False}),
        ({"day": "null"}, {"day": None}),
        ({"size": " Large"}, {"size": "large"}),
        ('{"limit": 3}', {"limit": 3}),
    ],
    ids=repr,
)
def test_a_loose_value_runs_and_is_shown_as_its_one_reading(place, written, meant):
    assert read(place, written) == meant


@pytest.mark.parametrize(
    "valid",
    [
        {"note": "null"},
        {"note": '["a"]'},
        {"note": None},
        {"either": "3"},
        {"skus": ["null"]},
        {"mode": "none"},
    ],
    ids=repr,
)
def test_a_valid_value_is_kept_beside_a_loose_one(place, valid):
    assert read(place, valid | {"ids": "[1]"}) == valid | {"ids": [1]}


@pytest.mark.parametrize(
    "written",
    [
        {"skus": "a1, b2"},
        {"skus": '["a1"'},
        {"skus": ""},
        {"lines": {}},
        {"skus": "[" * 5000},
        {"skus": "[__import__('os')]"},
        {"size": "mb"},
        {"mode": "None"},
        {"limit": "2.5"},
        {"limit": ""},
        {"limit": True},
        {"totals": '{"net": NaN}'},
        {"line": {"sku": None}},
        {"line": {"sku": 1.10}},
    ],
    ids=lambda written: repr(written)[:30],
)
def test_a_value_with_no_reading_or_several_is_refused(place, written):
    with pytest.raises(InvalidArguments, match="order"):
        place.parse({"order": written})


def test_what_pydantic_accepts_is_not_read_another_way():
    @tool(public=True)
    def pay(amounts: list[Decimal], code: Annotated[int, BeforeValidator(lambda text: int(text, 16))]):
        """Pay."""

    arguments = {"amounts": '["0.12345678901234567890"]', "code": "10"}
    meant = {"amounts": ["0.12345678901234567890"], "code": 16}
    assert to_json_value(registry.get("pay").parse(arguments)) == meant
    assert registry.get("pay").shown_arguments(arguments) == meant


def test_a_serializers_loose_arguments_reach_its_view(store):
    expose("v1:order-refund", method="POST")
    result = run("view", store.ctx, pk=store.own.pk, amount="5", lines='[{"sku": 7, "quantity": "null"}]')
    assert result["data"] == {"amount": "5.00", "lines": [{"sku": "7", "quantity": 1}]}


def test_a_programs_function_takes_loose_arguments():
    def count(skus: list[str]):
        """Count."""
        return len(skus)

    assert client_tool(count).run({"skus": '["a", "b"]'})["output"] == 2


words = st.sampled_from(
    ["null", "3", "true", "[1]", '{"sku": "a"}', "Large", "a1", "['a']", "1e999", "\0", 0, 2.5]
)
values = st.recursive(
    words | st.none() | st.booleans(),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["sku", "count"]), inner, max_size=2)
        | inner.map(json.dumps)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("kind", ["function", "client"])
def test_any_arguments_are_refused_or_run_as_they_are_shown(kind):
    place = declare(kind)

    @settings(derandomize=True, deadline=None, max_examples=300, database=None)
    @given(st.dictionaries(st.sampled_from(list(Order.model_fields)), values, max_size=2))
    def check(order):
        arguments, before = {"order": order}, json.dumps(order)
        try:
            parsed = place.parse(arguments)
        except InvalidArguments:
            return
        assert place.parse(place.shown_arguments(arguments)) == parsed
        assert json.dumps(order) == before

    check()


@pytest.mark.parametrize("key", ["1001", "007"])
def test_a_loose_value_under_a_key_of_digits_is_repaired(key):
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    [fields] = parse_client_tools([{"name": "count", "parameters": {"properties": {"qty": counts}}}])
    assert ClientTool(**fields).parse({"qty": {key: "3"}}) == {"qty": {key: 3}}
