"""Walks a JSON Schema and inlines its references."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

AS_WRITTEN = "x-as-written"  # our own keyword, for a value that must not be given an offset

_HOLD_SCHEMAS = {
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema"),
}
_NAME_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_ONLY_FOR_REFERENCES = {"$ref", "$defs", "definitions", "$id", "$anchor", "$dynamicAnchor", "$schema"}
_ANNOTATIONS = {"title", "description", "default", "examples", "deprecated", AS_WRITTEN}
_DEEPEST = 64
_MOST_ALTERNATIVES = 64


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


def subschemas_of(schema: Schema) -> list[Schema]:
    """Lists a schema's direct subschemas."""
    found: list[Schema] = []

    def note(child: Schema) -> Schema:
        found.append(child)
        return child

    map_subschemas(schema, note)
    return found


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


class SchemaWalker:
    """Follows a value down its schema. Each place in the value has a list of alternatives, free of unions."""

    def __init__(self, schema: Schema) -> None:
        self._flattened: dict[int, list[Schema]] = {}  # by `id`, since a list's items all share one schema
        self.root = self._alternatives([schema])

    def part(self, container: list[Schema], key: str | int) -> list[Schema]:
        """Returns the alternatives of one item or property, given those of its list or object."""
        if isinstance(key, int):
            return self._alternatives(
                prefix[key] if key < len(prefix := each.get("prefixItems", ())) else each.get("items", True)
                for each in of_type(container, "array")
            )
        objects = of_type(container, "object")
        named = [each["properties"][key] for each in objects if key in each.get("properties", ())]
        others = ("patternProperties" in each or each.get("additionalProperties", True) for each in objects)
        return self._alternatives(named or others)

    def _alternatives(self, schemas: Iterable[Any]) -> list[Schema]:
        found: list[Schema] = []
        for schema in schemas:
            if id(schema) not in self._flattened:
                self._flattened[id(schema)] = list(islice(_flatten(schema), _MOST_ALTERNATIVES + 1))
            found += self._flattened[id(schema)]
            if len(found) > _MOST_ALTERNATIVES:  # too many to look through, so anything may fit
                return [{}]
        return found


def of_type(schemas: list[Schema], name: str) -> list[Schema]:
    """Picks the schemas that allow this JSON type."""
    return [schema for schema in schemas if name in schema.get("type", name)]


def _flatten(schema: Any) -> Iterator[Schema]:
    if not isinstance(schema, dict):
        yield from [{}] if schema else []
        return
    own = dict(schema)
    for part in own.pop("allOf", ()):
        own |= part if isinstance(part, dict) else {}
    options = own.pop("anyOf", None) or own.pop("oneOf", None)
    if options is None:
        yield own
    for option in options or ():
        yield from (own | each for each in _flatten(option))
