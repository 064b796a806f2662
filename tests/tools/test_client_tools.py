import json
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from masheev_django import Chat, tool
from masheev_django.errors import BadInput
from masheev_django.testing import call, scripted_model
from masheev_django.tools import (
    ClientTool,
    InvalidArguments,
    check_schema,
    parse_client_tools,
    registry,
    schema_problems,
)

from .conftest import context

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
WEATHER = {"name": "weather", "description": "Forecast.", "parameters": PARAMETERS}


@pytest.mark.parametrize(
    "definition",
    [
        WEATHER | {"needsApproval": True, "timeout": 1500},
        {"type": "function", "function": WEATHER, "needsApproval": True, "timeout": 1500},
        {"type": "function", "function": WEATHER | {"needs_approval": True, "timeout": 1500}},
    ],
)
def test_both_shapes_give_the_same_tool(definition):
    [stored] = json.loads(json.dumps(parse_client_tools([definition])))
    assert stored == WEATHER | {"needs_approval": True, "timeout": 1.5, "read_only": False}


@pytest.mark.parametrize("spelling", ["readOnly", "read_only"])
def test_a_client_tool_may_say_that_it_changes_nothing(spelling):
    [stored] = parse_client_tools([WEATHER | {spelling: True}])
    assert ClientTool(**stored).read_only


@pytest.mark.parametrize(("needs_approval", "approver"), [(True, "visitor"), (False, None)])
def test_client_and_server_tools_answer_through_one_interface(needs_approval, approver):
    @tool(public=True, needs_approval=needs_approval)
    def weather(days: int):
        """Forecast."""

    ctx, tools = context(), [registry.get("weather"), ClientTool(**WEATHER, needs_approval=needs_approval)]
    assert [each.runs_on_client for each in tools] == [False, True]
    for each in tools:
        parsed = each.parse({"days": 2})
        assert (each.allows(ctx), each.approver(ctx, parsed), each.sentence(ctx, parsed)) == (
            True,
            approver,
            "",
        )
        assert not (each.checks_permission or each.conditional or each.background or each.idempotent)


@pytest.mark.parametrize("permission", ["shop.refund", ["shop.refund"], lambda ctx: True])
def test_a_tool_says_when_its_permission_runs_the_sites_code(permission):
    tool(lambda: None, name="refund", description="Refund.", permission=permission)
    assert registry.get("refund").checks_permission


def test_a_name_is_enough():
    assert parse_client_tools([{"name": "ping"}])[0]["parameters"] == {"type": "object", "properties": {}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "get-weather"}, "starts with a letter"),
        ({"name": ["weather"]}, "starts with a letter"),
        ({"readOnly": "yes"}, "readOnly must be true or false"),
        ({"name": "REFUND"}, "a server tool has that name"),
        ({"name": "ask_for_a_person"}, "reserved"),
        ({"name": "Other"}, "declared twice"),
        ({"description": "x" * 501}, "at most 500 characters"),
        ({"needsApproval": "yes"}, "true or false"),
        ({"timeout": 10**400}, "milliseconds"),
        ({"timeout": True}, "milliseconds"),
        ({"type": "retrieval"}, "write it as"),
        ({"parameters": []}, "JSON Schema object"),
        ({"parameters": {"type": "string"}}, 'the type "object"'),
        ({"parameters": {"properties": {f"p{n}": {} for n in range(21)}}}, "at most 20 parameters"),
    ],
)
def test_a_bad_tool_is_refused_by_name_and_cause(change, cause):
    tool(lambda: None, name="refund", description="Refund.")
    definition = WEATHER | change
    with pytest.raises(BadInput, match=cause) as refusal:
        parse_client_tools([{"name": "other"}, definition])
    assert repr(definition["name"]) in refusal.value.message


def test_a_session_has_at_most_ten_tools():
    definitions = [{"name": f"t{n}"} for n in range(11)]
    assert len(parse_client_tools(definitions[:10])) == 10
    with pytest.raises(BadInput, match="10 client tools"):
        parse_client_tools(definitions)


def test_a_page_is_handed_only_arguments_that_fit_its_schema(db):
    with scripted_model(call("weather", days="two"), call("weather", days=2)) as model:
        turn = Chat(tools=[WEATHER]).send("Rain?")
    assert 'days: "two" is not of type "integer"' in model.results[0]
    assert turn.pending_action.args == {"days": 2}


def test_null_for_an_optional_argument_is_left_out():
    assert ClientTool(**WEATHER).parse({"city": None, "days": 1}) == {"days": 1}


def nested(levels):
    return {"not": nested(levels - 1)} if levels else {}


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(25)} | {"d25": {}}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "#"}, "recursive"),
        ({"$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}, "$ref": "#/$defs/a"}, "recursive"),
        ({"$defs": DOUBLING, "$ref": "#/$defs/d0"}, "too large once"),
        ({"$ref": "#/$defs/missing"}, "no schema at"),
        ({"$ref": {}}, "only refer to its own parts"),
        ({"$dynamicRef": "#a"}, "not supported"),
        ({"unevaluatedProperties": False}, "not supported"),
        (nested(40), "nested more than 32"),
        ({"description": "x" * 17_000}, "larger than"),
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"properties": []}, "not a valid JSON Schema"),
        ({"minimum": float("nan")}, "NaN"),
        ({"pattern": 5}, "not a valid JSON Schema"),
        ({"not": {"pattern": "(?=a)", "type": "text"}}, "not a valid JSON Schema"),
    ],
)
def test_a_schema_that_is_wrong_or_costly_is_refused(schema, cause):
    with pytest.raises(BadInput, match=f"^responseSchema .*{cause}"):
        check_schema(schema, "responseSchema")


def test_a_schema_reads_no_file(tmp_path):
    target = tmp_path / "schema.json"
    target.write_text('{"type": "integer"}')
    with pytest.raises(BadInput, match="only refer to its own parts"):
        check_schema({"items": {"$ref": target.as_uri()}}, "It")
    assert check_schema({"$schema": target.as_uri(), "$id": target.as_uri()}, "It") == {}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": "^(a+)+$"}, "aaa", "a" * 5000 + "!"),
        ({"pattern": r"^[\p{L} ]+$"}, "Zoë 李", "R2"),
        ({"pattern": "^(?=a)", "maxLength": 2}, "b", "abc"),
        ({"not": {"pattern": "^a"}}, "b", "a"),
        ({"oneOf": [{"pattern": "^a"}, {"pattern": "b$"}]}, "a", "ab"),
        ({"patternProperties": {"^a": {"type": "integer"}, "^(?=b)": False}}, {"a": 1, "b": 1}, {"a": ""}),
        ({"format": "duration", "pattern": r"^P(?!$)(\d+D)?$"}, "P1D", "soon"),
        ({"format": "uri"}, "https://example.com/ü", "example"),
        ({"type": "array", "additionalItems": {"pattern": 5}}, [], 1),
        ({"multipleOf": 0.01}, 19.99, 19.999),
        ({"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"properties": {"$ref": {"const": {"$ref": "x"}}}}, {"$ref": {"$ref": "x"}}, {"$ref": 1}),
        ({"$defs": {"a/b": {"minimum": 2}}, "$ref": "#/$defs/a~1b", "minimum": 1}, 2, 1),
        ({}, 1.5, float("inf")),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_values_are_checked_against_a_schema(schema, good, bad):
    checked = check_schema(schema, "It")
    assert schema_problems(checked, good) is None
    assert 0 < len(schema_problems(checked, bad)) < 1000


@pytest.mark.parametrize(
    "pattern",
    [r"^(a)\1", "^(?=a)b|c", "(?<=a)b", "[", "((a|b){100}){100}", r"(?i)[\p{Any}]a", "a" * 1001],
    ids=lambda pattern: pattern[:20],
)
def test_a_pattern_that_is_costly_or_unknown_is_only_a_hint(pattern):
    checked = check_schema({"type": "string", "pattern": pattern}, "It")
    assert checked["pattern"] == pattern
    assert schema_problems(checked, "x") is None
    assert schema_problems(checked, 5)


HINT = {"pattern": "^(?=a)"}


@pytest.mark.parametrize(
    ("schema", "valid"),
    [
        ({"not": HINT}, "b"),
        ({"not": {"format": "date-time"}}, "b"),
        ({"if": HINT, "then": False}, "b"),
        ({"oneOf": [HINT, {"const": "b"}]}, "b"),
        ({"contains": HINT, "maxContains": 1}, ["a", "b"]),
        ({"patternProperties": {"^(?=a)": True}, "additionalProperties": False}, {"a": 1}),
    ],
)
def test_a_hint_never_makes_a_valid_value_invalid(schema, valid):
    assert schema_problems(check_schema(schema, "It"), valid) is None


def test_a_schemas_patterns_share_one_budget():
    names = [f"p{n}" for n in range(10)]
    schema = check_schema({"properties": {name: {"pattern": "^[ab]{2000}$"} for name in names}}, "It")
    assert [name for name in names if schema_problems(schema, {name: "x"})] == names[:2]


def test_a_wide_union_over_a_long_list_is_refused_without_listing_every_error():
    schema = check_schema({"items": {"anyOf": [{"type": "integer"}] * 700}}, "It")
    assert schema_problems(schema, [1] * 4000) is None
    assert "too large to say where" in schema_problems(schema, ["a"] * 4000)


def test_an_error_is_still_located_in_a_large_ordinary_value():
    row = {"properties": {f"p{n}": {"anyOf": [{"type": "integer"}, {"type": "null"}]} for n in range(20)}}
    schema = check_schema({"items": row | {"required": list(row["properties"])}}, "It")
    rows = [dict.fromkeys(row["properties"], 1)] * 150
    assert schema_problems(schema, [*rows, rows[0] | {"p3": "a"}]).startswith("150.p3:")


def test_what_pydantic_writes_is_accepted_and_inlined():
    class Line(BaseModel):
        price: Decimal = Field(max_digits=5, decimal_places=2)

    class Quote(BaseModel):
        lines: list[Line]
        until: datetime | None = None

    schema = check_schema(Quote.model_json_schema(), "It")
    assert "$ref" not in json.dumps(schema)
    assert schema_problems(schema, {"lines": [{"price": "1.50"}], "until": "2030-01-01T10:00"}) is None
    assert schema_problems(schema, {"lines": [{}]}) == 'lines.0: "price" is a required property'


keywords = st.sampled_from(
    ["$ref", "$defs", "a", "type", "properties", "patternProperties", "items", "allOf", "not", "required"]
) | st.sampled_from(["pattern", "format", "enum", "multipleOf", "dependencies", "additionalItems"])
leaves = st.sampled_from(
    ["#/$defs/a", "#/allOf/0", "object", "date", "^(?=a)b", ")({2}", "\ud800", 0, 1e308, 10**30]
)
schemas = st.recursive(
    leaves | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keywords, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.dictionaries(keywords, schemas, max_size=3), st.dictionaries(keywords, schemas, max_size=2))
def test_any_schema_is_either_refused_cleanly_or_usable(schema, arguments):
    try:
        [stored] = parse_client_tools([{"name": "t", "parameters": schema}])
        assert ClientTool(**stored).parse(arguments).keys() <= arguments.keys()
    except (BadInput, InvalidArguments) as refusal:
        assert str(refusal).encode()
