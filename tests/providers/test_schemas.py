import copy
import json
import re
import tracemalloc

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from masheev_django.providers.schemas import enforced_schema, tool_schema

TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}
PLAIN_KEYWORDS = {"type", "description", "properties", "required", "items", "enum"}
USUAL_KEYWORDS = PLAIN_KEYWORDS | {"anyOf", "additionalProperties", "minimum", "maximum", "default"}


def record(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def sent(part, **form):
    return tool_schema(record(x=part), **form)["properties"]["x"]


def parts(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    children += [schema["items"]] if "items" in schema else []
    children += [others] if isinstance(others := schema.get("additionalProperties"), dict) else []
    for child in children:
        yield from parts(child)


def test_an_ordinary_schema_is_sent_as_it_is():
    schema = record(
        "size",
        size={"type": "string", "enum": ["s", "m"], "description": "The size."},
        count={"type": "integer", "minimum": 1, "default": 1},
        tags={"type": "array", "items": TEXT},
        note={"anyOf": [TEXT, NULL]},
        prices={"type": "object", "additionalProperties": NUMBER},
    )
    assert tool_schema(schema) == schema
    assert tool_schema({}) == {"type": "object", "properties": {}}


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (
            {"type": "array", "prefixItems": [NUMBER, NUMBER], "minItems": 2, "maxItems": 2},
            {
                "type": "array",
                "items": NUMBER,
                "description": "(in this order: number, number; minItems: 2; maxItems: 2)",
            },
        ),
        (
            {"type": "array", "prefixItems": [TEXT | {"title": "Name"}], "items": NUMBER},
            {"type": "array", "items": {"anyOf": [TEXT, NUMBER]}, "description": "(in this order: Name)"},
        ),
        ({"type": "array"}, {"type": "array", "items": {}}),
        (True, {}),
        (
            TEXT | {"pattern": r"^\p{L}+$", "description": "A name."},
            TEXT | {"description": r"A name. (pattern: ^\p{L}+$)"},
        ),
        (TEXT | {"format": "email", "pattern": r"^(?!\.).+@.+$"}, TEXT | {"description": "(format: email)"}),
        ({"type": ["string", "null"]}, {"anyOf": [TEXT, NULL]}),
        ({"enum": [1, 2]}, {"type": "integer", "description": "(one of: [1,2])"}),
        ({"enum": ["a", None]}, {"anyOf": [TEXT | {"enum": ["a"]}, NULL]}),
        ({"enum": ["", "a"]}, TEXT | {"description": '(one of: ["","a"])'}),
        ({"const": "a"}, TEXT | {"enum": ["a"]}),
        (
            {"oneOf": [{"const": "s", "title": "Small"}, {"const": "m"}]},
            TEXT | {"enum": ["s", "m"], "description": '("s": Small)'},
        ),
        ({"oneOf": [TEXT, NUMBER]}, {"anyOf": [TEXT, NUMBER]}),
        ({"allOf": [NUMBER, {"exclusiveMinimum": 0}]}, NUMBER | {"description": "(exclusiveMinimum: 0)"}),
        ({"type": "integer", "minimum": 0, "maximum": 2**53 - 1}, {"type": "integer", "minimum": 0}),
        (record("a", b=False), record("a", a={})),
        (TEXT | {"not": {"const": "x"}, "x-widget": "big"}, TEXT | {"description": '(not: {"const":"x"})'}),
        (record(pattern=TEXT, allOf=TEXT), record(pattern=TEXT, allOf=TEXT)),
    ],
)
def test_what_some_service_refuses_is_rewritten_or_described(part, expected):
    assert sent(part) == expected


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ({"type": ["null", "number"], "minimum": 1}, NUMBER | {"description": "(minimum: 1) (or null)"}),
        ({"anyOf": [TEXT, record(id=NUMBER)]}, TEXT | {"description": "(or {id: number})"}),
        ({"type": "array"}, {"type": "array", "items": TEXT | {"description": "(any value)"}}),
        (
            {"type": "object", "additionalProperties": NUMBER},
            {"type": "object", "description": '(values under any other key: {"type":"number"})'},
        ),
    ],
)
def test_in_the_plain_form_each_part_has_one_type(part, expected):
    assert sent(part, plain=True) == expected


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_a_choice_of_shapes_at_the_root_becomes_one_object(keyword):
    by_id = record("by", "id", by={"const": "id"}, id=NUMBER)
    by_name = record("by", "name", by={"const": "name"}, name=TEXT, city=TEXT)
    assert tool_schema({keyword: [by_id, by_name]}) == {
        **record("by", by=TEXT | {"enum": ["id", "name"]}, id=NUMBER, name=TEXT, city=TEXT),
        "description": '(give one of: {by="id", id} or {by="name", name, city?})',
    }


def test_all_of_at_the_root_becomes_one_object():
    merged = tool_schema({"allOf": [record("a", a=NUMBER), record("b", a={"minimum": 1}, b=TEXT)]})
    assert merged == record("a", "b", a=NUMBER | {"minimum": 1}, b=TEXT)


def test_a_parameter_whose_name_anthropic_refuses_is_described_instead():
    assert tool_schema(record("q", "filter[id]", q=TEXT, **{"filter[id]": NUMBER})) == {
        **record("q", q=TEXT),
        "additionalProperties": True,
        "description": '(also takes "filter[id]" (required): {"type":"number"})',
    }


def test_an_enforced_schema_has_closed_objects_and_no_bounds():
    schema = record(
        "day", day=TEXT | {"format": "date"}, stars={"enum": [1, 2]}, total=NUMBER | {"minimum": 0}
    )
    assert enforced_schema(schema) == {
        **record(
            "day",
            day=TEXT | {"format": "date"},
            stars={"type": "integer", "enum": [1, 2]},
            total=NUMBER | {"description": "(minimum: 0)"},
        ),
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "part", [True, {}, {"type": "object"}, {"type": "array"}, record(a=TEXT) | {"additionalProperties": TEXT}]
)
def test_a_schema_with_a_free_form_part_is_not_enforced(part):
    assert enforced_schema(record(x=part)) is None


NAMES = st.sampled_from(["a", "b", "größe"])
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 1.5, "", "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=3,
)
KINDS = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
RULES = {
    "type": KINDS | st.lists(KINDS, min_size=1, max_size=3, unique=True),
    "enum": st.lists(VALUES, max_size=3),
    "const": VALUES,
    "default": VALUES,
    "required": st.lists(NAMES, unique=True),
    "pattern": st.just(r"\p{L}"),
    "format": st.sampled_from(["date", "uri"]),
    "minimum": st.just(1),
    "maxItems": st.integers(0, 2),
    "description": st.just("Text."),
}


def schemas_of(rules):
    pairs = st.one_of([st.tuples(st.just(name), values) for name, values in rules.items()])
    return st.lists(pairs, max_size=4).map(dict)


def nested(inner):
    several = st.lists(inner, min_size=1, max_size=3)
    return schemas_of(
        RULES
        | dict.fromkeys(["items", "additionalProperties", "not"], inner)
        | dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several)
        | {"properties": st.dictionaries(NAMES, inner)}
    )


SCHEMAS = nested(st.recursive(st.booleans() | schemas_of(RULES), nested, max_leaves=6))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(SCHEMAS)
def test_any_schema_comes_out_valid_and_within_the_common_keywords(schema):
    original = copy.deepcopy(schema)
    for plain, keywords in ((False, USUAL_KEYWORDS), (True, PLAIN_KEYWORDS)):
        root = tool_schema(schema, plain=plain)
        jsonschema_rs.meta.validate(root)
        assert root["type"] == "object"
        assert not {"anyOf", "enum"} & set(root)
        assert all(re.fullmatch("[a-z]+", name) for name in root["properties"])
        for part in parts(root):
            assert set(part) <= keywords
            assert isinstance(part.get("type", None if plain else ""), str)
            assert not {"type", "anyOf"} <= set(part)
            assert ("items" in part) == (part.get("type") == "array")
            assert set(part.get("required", ())) <= set(part.get("properties", ()))
            assert all(value and isinstance(value, str) for value in part.get("enum", ()))
    for part in parts(enforced) if (enforced := enforced_schema(schema)) else ():
        assert "type" in part or "anyOf" in part
        assert (part.get("additionalProperties") is False) == (part.get("type") == "object")
    assert schema == original


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: {"anyOf": [TEXT, record(a=inner)]},
        lambda inner: {"type": ["array", "object", "null"], "prefixItems": [inner, TEXT]},
        lambda inner: record(a=inner) | {"anyOf": [record("b"), record("c")]},
        lambda inner: {"type": "object", "oneOf": [inner, record(a={"const": '"'})]},
        lambda inner: {"type": ["object", "array"], "additionalProperties": inner},
        lambda inner: {"allOf": [record(a=inner), record(a=TEXT)]},
    ],
)
def test_nesting_does_not_multiply_a_schemas_size(wrap):
    schema = TEXT
    for _ in range(16):
        schema = wrap(schema)
    for plain in (False, True):
        assert len(json.dumps(sent(schema, plain=plain))) < 4 * len(json.dumps(schema))


def test_a_repeat_is_not_rewritten_and_memory_stays_bounded():
    assert tool_schema(record(a=TEXT)) is tool_schema(record(a=TEXT))
    tracemalloc.start()
    try:
        for number in range(400):
            tool_schema(record(a=TEXT | {"description": f"{number:50000}"}))
        assert tracemalloc.get_traced_memory()[0] < 3_000_000
    finally:
        tracemalloc.stop()
