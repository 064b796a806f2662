"""Walks a JSON Schema and inlines its references."""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_HOLD_SCHEMAS = {
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema"),
}
_NAME_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_ONLY_FOR_REFERENCES = {"$ref", "$defs", "definitions", "$id", "$anchor", "$dynamicAnchor", "$schema"}
_ANNOTATIONS = {"title", "description", "default", "examples", "deprecated"}
_DEEPEST = 64


class SchemaError(ValueError):
    """Reports an unusable schema. Its text completes a sentence that starts with the schema's name."""


def map_subschemas(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Copies a schema, applying `change` to each direct subschema but never to names or literals."""

    def each(value: Any) -> Any:
        if isinstance(value, list):
            return [each(item) for item in value]
        return change(value) if isinstance(value, dict) else value

    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in _HOLD_SCHEMAS:
            changed[keyword] = each(value)
        elif keyword in _NAME_SCHEMAS and isinstance(value, dict):
            changed[keyword] = {name: each(item) for name, item in value.items()}
    return changed


def inline_references(root: Schema, max_growth: int = 1024 * 1024) -> Schema:
    """Copies a schema with every `$ref` written out, adding at most `max_growth` bytes."""
    growth = 0

    def inline(schema: Schema, trail: tuple[str, ...], depth: int) -> Schema:
        nonlocal growth
        if depth > _DEEPEST:
            raise SchemaError("is nested too deeply")
        own = {key: value for key, value in schema.items() if key not in _ONLY_FOR_REFERENCES}
        own = map_subschemas(own, lambda child: inline(child, trail, depth + 1))
        if "$ref" not in schema:
            return own
        reference = schema["$ref"]
        if reference in trail:
            raise SchemaError(f"is recursive at {reference[:100]!r}; write out a fixed number of levels")
        target = _follow(root, reference)
        growth += len(json.dumps(target, default=str))
        if growth > max_growth:
            raise SchemaError("is too large once its references are written out")
        target = inline(target, (*trail, reference), depth + 1)
        if own.keys() <= _ANNOTATIONS:
            return target | own
        return {"allOf": [target, own]}

    return inline(root, ("#",), 0)


def _follow(root: Schema, reference: object) -> Schema:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        raise SchemaError(f"may only refer to its own parts, as '#/$defs/name' does, not {reference!r:.100}")
    target: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            target = target[int(key) if isinstance(target, list) else key]
    except (LookupError, TypeError, ValueError):
        target = None
    if not isinstance(target, dict):
        raise SchemaError(f"has no schema at {reference[:100]!r}")
    return target
