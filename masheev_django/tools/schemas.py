"""JSON Schemas from clients, who are not trusted: they may reach nothing, and cost little to check."""

import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..conf import exceeds, limits
from ..errors import BadInput
from ..text import storable, storable_json
from .exceptions import list_problems
from .plain import deeper_than, json_size
from .subschemas import Schema, SchemaError, inline_references, map_subschemas

if TYPE_CHECKING:
    from jsonschema_rs import Draft202012Validator

# Their cost can double with each level of nesting, and neither Zod nor pydantic writes them.
_REFUSED = ("$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems")
# Not `time` and `date-time`: JSON Schema demands an offset there, and Zod and pydantic do not.
_CHECKED_FORMATS = ("date", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid")
_PYDANTIC_DECIMAL = "^(?!^[-+.]*$)"
_DECIMAL = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MOST_PATTERNS = 40
_PATTERN_BYTES = 256 * 1024  # once compiled


def check_schema(schema: Any, what: str) -> Schema:
    """The schema with its references inlined, ready to store. Raises `BadInput`, naming it as `what`."""
    try:
        return _checked(schema)
    except SchemaError as error:
        raise BadInput("invalid_schema", storable(f"{what} {error}.")) from None


def schema_problems(schema: Schema, value: Any) -> str | None:
    """What is wrong with a value, given a schema that `check_schema` returned."""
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


@lru_cache(maxsize=256)
def _validator(text: str) -> "Draft202012Validator":
    patterns: list[str] = []

    def checkable(schema: Schema, format_checked: bool = False) -> Schema:
        own_format = schema.get("format") in _CHECKED_FORMATS
        parts = schema.get("allOf")  # where Zod puts a string's patterns when it has several
        inherit = own_format and isinstance(parts, list)
        schema = map_subschemas(schema, lambda child: checkable(child, inherit))
        if not own_format:
            schema.pop("format", None)
        if isinstance(pattern := schema.get("pattern"), str):
            if pattern.startswith(_PYDANTIC_DECIMAL):
                schema["pattern"] = _DECIMAL
            elif (own_format or format_checked) and ("(?=" in pattern or "(?!" in pattern):
                del schema["pattern"]  # Zod's spelling of the format, which is checked in its place
            patterns.append(pattern)
        if isinstance(named := schema.get("patternProperties"), dict):
            patterns.extend(named)
        return schema

    schema = checkable(json.loads(text))
    if len(patterns) > _MOST_PATTERNS:
        raise SchemaError(f"has more than {_MOST_PATTERNS} patterns")
    return _compile(schema)


def _compile(schema: Schema) -> "Draft202012Validator":
    import jsonschema_rs

    linear = jsonschema_rs.RegexOptions(size_limit=_PATTERN_BYTES, dfa_size_limit=_PATTERN_BYTES)
    try:
        return jsonschema_rs.Draft202012Validator(
            schema, offline=True, validate_formats=True, pattern_options=linear
        )
    except jsonschema_rs.ValidationError as error:
        problem = list_problems([(error.instance_path, error.message)])
        if "regex" in error.message:
            problem += " (a pattern must be small, with no look-around or back-reference)"
        raise SchemaError(f"is not a valid JSON Schema: {problem}") from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(f"is not a valid JSON Schema: {error!s:.200}") from None
