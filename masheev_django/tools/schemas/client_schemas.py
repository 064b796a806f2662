"""Checks untrusted JSON Schemas, and values against them, with no network access and at a bounded cost."""

import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ...conf import exceeds, limits
from ...errors import BadInput
from ...text import storable, storable_json
from ..exceptions import list_problems
from ..json_values import deeper_than, json_size
from .patterns import as_conditions, looks_ahead, weight
from .subschemas import Schema, SchemaError, inline_references, map_subschemas

if TYPE_CHECKING:
    from jsonschema_rs import Draft202012Validator

# Their cost can double with each level of nesting, and neither Zod nor pydantic writes them.
_REFUSED = ("$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems")
# Not `time` and `date-time`: JSON Schema demands an offset there, and Zod and pydantic do not.
_CHECKED_FORMATS = {name: name for name in ("date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")}
_CHECKED_FORMATS["uri"] = "iri"  # both also accept an address in any script
_PYDANTIC_DECIMAL = "^(?!^[-+.]*$)"
_DECIMAL = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_LIGHTEST_PATTERN, _HEAVIEST_KEPT, _HEAVIEST_PATTERNS = 50, 500, 5000  # in the units of `weight`


def check_schema(schema: Any, what: str) -> Schema:
    """Returns the schema with references inlined, ready to store. Raises `BadInput`, naming `what`."""
    try:
        return _checked(schema)
    except SchemaError as error:
        raise BadInput("invalid_schema", storable(f"{what} {error}.")) from None


def schema_problems(schema: Schema, value: Any) -> str | None:
    """Says what is wrong with a value, given a schema that `check_schema` returned."""
    try:
        text = json.dumps(value, allow_nan=False)
    except ValueError:
        return "NaN and Infinity are not allowed"
    errors = _validator(json.dumps(schema)).iter_errors(storable_json(json.loads(text)))
    return list_problems((error.instance_path, error.message) for error in errors) or None


def _checked(schema: Any) -> Schema:
    if not isinstance(schema, dict):
        raise SchemaError("must be a JSON Schema object")
    most_bytes, most_levels = limits().schema_bytes, limits().json_depth
    if deeper_than(schema, most_levels):
        raise SchemaError(f"is nested more than {most_levels} deep")
    try:
        size = json_size(schema := storable_json(schema))
    except (TypeError, ValueError):
        raise SchemaError("must be plain JSON, without NaN or Infinity") from None
    if exceeds(size, most_bytes):
        raise SchemaError(f"is larger than {most_bytes} bytes")
    inlined = _current_draft(inline_references(schema, 4 * (most_bytes or size * 16)))
    _validator(json.dumps(inlined))
    return inlined


def _current_draft(schema: Schema) -> Schema:
    schema = map_subschemas(schema, _current_draft)
    for keyword in _REFUSED:
        if keyword in schema:
            raise SchemaError(f"uses {keyword}, which is not supported")
    if isinstance(schema.get("items"), list):  # a tuple, before 2020
        schema["prefixItems"] = schema.pop("items")
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")
    return schema


def _validator(text: str) -> "Draft202012Validator":
    schema, cached = _prepared(text)
    return cached or _compile(schema)


@lru_cache(maxsize=128)
def _prepared(text: str) -> tuple[Schema, "Draft202012Validator | None"]:
    """The schema as it is checked, and its validator unless that takes too much memory to keep."""
    patterns: list[str] = []
    schema = _checkable(json.loads(text), patterns)
    load = sum(max(weight(pattern), _LIGHTEST_PATTERN) for pattern in patterns)
    if load > _HEAVIEST_PATTERNS:
        raise SchemaError("has patterns that repeat too much; limit a length with maxLength, not with {n}")
    return schema, _compile(schema) if load <= _HEAVIEST_KEPT else None


def _checkable(schema: Schema, patterns: list[str]) -> Schema:
    schema = map_subschemas(schema, lambda child: _checkable(child, patterns))
    if isinstance(named := schema.get("patternProperties"), dict):
        patterns.extend(named)
    checked_format = _CHECKED_FORMATS.get(str(schema.pop("format", "")))
    pattern, others = schema.get("pattern"), schema.get("allOf", [])
    if isinstance(pattern, str) and isinstance(others, list):
        del schema["pattern"]
        conditions = as_conditions(_DECIMAL if pattern.startswith(_PYDANTIC_DECIMAL) else pattern)
        # Beside a format, a pattern is Zod's spelling of it, so checking either one is enough.
        if not (checked_format and looks_ahead(conditions[-1]["pattern"])):
            patterns.extend(each.get("not", each)["pattern"] for each in conditions)
            return schema | {"allOf": others + conditions}
    return schema | {"format": checked_format} if checked_format else schema


def _compile(schema: Schema) -> "Draft202012Validator":
    import jsonschema_rs

    linear = jsonschema_rs.RegexOptions(size_limit=12 * 1024 * 1024, dfa_size_limit=64 * 1024)
    try:
        return jsonschema_rs.Draft202012Validator(
            schema, offline=True, validate_formats=True, pattern_options=linear
        )
    except jsonschema_rs.ValidationError as error:
        problem = list_problems([(error.instance_path, error.message)])
        if "regex" in error.message:
            problem += " (no back-references, and look-aheads only straight after a leading ^)"
        raise SchemaError(f"is not a valid JSON Schema: {problem}") from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(f"is not a valid JSON Schema: {error!s:.200}") from None
