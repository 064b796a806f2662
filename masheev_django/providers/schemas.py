"""Rewrites JSON Schemas in forms that every service accepts.

Services refuse a whole request over one keyword, and each has its own list. So only a few keywords are sent,
and the others are spelled out in descriptions. Values are still validated against the original. Schemas
come here with their references inlined.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from pydantic_core import to_json

Schema = dict[str, Any]
Form = Literal["usual", "plain", "enforced"]

_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_NUMBER_RULES = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_RULES = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": _NUMBER_RULES,
    "number": _NUMBER_RULES,
    "array": ("minItems", "maxItems", "uniqueItems", "contains", "minContains", "maxContains"),
    "object": (
        *("minProperties", "maxProperties", "propertyNames", "patternProperties"),
        *("dependentRequired", "dependentSchemas", "dependencies"),
    ),
}
_RULES_OF_ANY_TYPE = ("not", "if", "then", "else", "default", "examples")
_IMPLIED_TYPES = {"properties": "object", "required": "object", "items": "array", "prefixItems": "array"}
_KEPT: dict[Form, tuple[str, ...]] = {"usual": ("minimum", "maximum", "default"), "plain": (), "enforced": ()}
_KNOWN_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_LARGEST_SAFE_INTEGER = 2**53 - 1  # Zod bounds every integer by it
_PARAMETER_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # Anthropic's rule, for the top level only
_PLAIN_ANY = {"type": "string", "description": "(any value)"}
_PLAIN_NULL = {"type": "string", "description": "(null)"}
_MOST_CACHED_BYTES = 1024 * 1024


class _NotEnforceable(Exception):
    pass


class _Cache:
    """Rewritten schemas by their JSON text. Visitors supply some, so it is bounded by size, not by count."""

    def __init__(self) -> None:
        self._schemas: dict[tuple[bytes, Form], Schema] = {}
        self._bytes = 0

    def rewritten(self, schema: Schema, form: Form) -> Schema:
        text = to_json(schema)
        if (found := self._schemas.get((text, form))) is None:
            found = _rewrite_root(json.loads(text), form)
            if self._bytes + len(text) > _MOST_CACHED_BYTES:
                self._schemas, self._bytes = {}, 0
            self._schemas[text, form] = found
            self._bytes += len(text)
        return found


_cache = _Cache()


def tool_schema(parameters: Schema, *, plain: bool = False) -> Schema:
    """A tool's parameters as they are sent. The result is shared, so do not change it.

    With `plain`, every part has exactly one type, and besides only `description`, `properties`, `required`,
    `items` and an `enum` of strings.
    """
    return _cache.rewritten(parameters, "plain" if plain else "usual")


def enforced_schema(schema: Schema) -> Schema | None:
    """A response schema for a service to enforce, with every object closed. Shared, like `tool_schema`'s.

    None if it has a part of any type or an object with keys of any name, which no service can enforce.
    """
    return _cache.rewritten(schema, "enforced") or None


def _rewrite_root(schema: Schema, form: Form) -> Schema:
    if form == "enforced":
        with suppress(_NotEnforceable):
            return _rewrite(schema, form)
        return {}
    # Services want one object here, with no choice of values or shapes.
    whole = {key: value for key, value in _merged(schema).items() if key not in ("enum", "const")}
    root = _rewrite(whole | {"type": "object"}, form)
    properties = root.setdefault("properties", {})
    refused = {name: properties.pop(name) for name in list(properties) if not _PARAMETER_NAME.fullmatch(name)}
    if not refused:
        return root
    required = root.pop("required", [])
    notes = [
        f"also takes {_json(name)}{' (required)' if name in required else ''}: {_json(part)}"
        for name, part in refused.items()
    ]
    if still_required := [name for name in required if name in properties]:
        root["required"] = still_required
    if form == "usual":
        root["additionalProperties"] = True
    return _described(root, notes)


def _rewrite(given: Any, form: Form) -> Schema:
    schema = _merged(given)
    choices = _choices(schema)
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    types = _types(schema, values)
    notes: list[str] = []
    if choices and types == ["object"]:
        schema = _with_properties_of(choices, schema, notes)
    elif choices and values is None and all("const" in choice for choice in choices):
        values = [choice["const"] for choice in choices]
        types = _types(schema, values)
        notes += [f"{_json(choice['const'])}: {label}" for choice in choices if (label := _label(choice))]
    elif choices and types:
        notes.append(f"anyOf: {_json(choices)}")

    if types:
        options = [_of_type(kind, schema, values, form) for kind in types]
    else:
        options = [_rewrite(choice, form) for choice in choices]
        notes += _notes(schema, dict.fromkeys(rule for rules in _RULES.values() for rule in rules))
    result = _any_of(options, form)
    result = result | {rule: schema[rule] for rule in _RULES_OF_ANY_TYPE if _keeps(schema, rule, form)}
    notes += _notes(schema, (rule for rule in _RULES_OF_ANY_TYPE if rule not in result))
    if description := schema.get("description"):
        result["description"] = " ".join(filter(None, (str(description), result.get("description"))))
    return _described(result, notes)


def _merged(schema: Any) -> Schema:
    """The schema as a dictionary, with its `allOf` folded in. Of two rules with one name, the last stays."""
    if not isinstance(schema, dict):
        return {}
    if "allOf" not in schema:
        return schema
    merged: Schema = {}
    properties: dict[str, list[Any]] = {}
    required: list[str] = []
    for part in (*map(_merged, schema["allOf"]), schema):
        merged |= part
        required += part.get("required", ())
        for name, each in part.get("properties", {}).items():
            properties.setdefault(name, []).append(each)
    del merged["allOf"]
    if properties:
        merged["properties"] = {
            name: parts[0] if len(parts) == 1 else {"allOf": parts} for name, parts in properties.items()
        }
    return merged | ({"required": required} if required else {})


def _choices(schema: Schema) -> list[Schema]:
    return [_merged(each) for each in schema.get("anyOf") or schema.get("oneOf") or () if each is not False]


def _types(schema: Schema, values: list[Any] | None) -> list[str]:
    if values:
        found = list(dict.fromkeys(_TYPES[type(value)] for value in values))
        return [kind for kind in found if kind != "integer" or "number" not in found]
    if stated := schema.get("type"):
        return [stated] if isinstance(stated, str) else list(dict.fromkeys(stated))
    return [kind for keyword, kind in _IMPLIED_TYPES.items() if keyword in schema][:1]


def _with_properties_of(choices: list[Schema], schema: Schema, notes: list[str]) -> Schema:
    """One object with the properties of all its shapes. A note says which of them go together."""
    own = schema.get("properties", {})
    shapes = [_with_properties_of(inner, each, []) if (inner := _choices(each)) else each for each in choices]
    variants: dict[str, list[Any]] = {}
    outlines = []
    for shape in shapes:
        properties, required = shape.get("properties", {}), dict.fromkeys(shape.get("required", ()))
        names = []
        for name in properties | required:
            part = _merged(properties.get(name))
            fixed = f"={_json(part['const'])}" if "const" in part else ""
            names.append(f"{name}{'' if name in required else '?'}{fixed}")
            if name in properties and name not in own:
                variants.setdefault(name, []).append(properties[name])
        outlines.append(f"{{{', '.join(names)}}} {_label(shape)}".strip())
    notes.append(f"give one of: {' or '.join(outlines)}")
    always = set.intersection(*(set(shape.get("required", ())) for shape in shapes))
    added = {name: parts[0] if len(parts) == 1 else {"anyOf": parts} for name, parts in variants.items()}
    return schema | {"properties": own | added, "required": [*schema.get("required", ()), *sorted(always)]}


def _of_type(kind: str, schema: Schema, values: list[Any] | None, form: Form) -> Schema:
    if kind == "null" and form == "plain":
        return _PLAIN_NULL
    result: Schema = {"type": kind}
    notes: list[str] = []
    if values and kind != "null":
        fitting = ("integer", "number") if kind == "number" else (kind,)
        own = list({_json(value): value for value in values if _TYPES[type(value)] in fitting}.values())
        # Gemini lists only strings, and no empty one.
        if (kind == "string" and all(own)) or (form == "enforced" and kind not in ("array", "object")):
            result["enum"] = own
        else:
            notes.append(f"one of: {_json(own)}")
    if kind == "object":
        result |= _object(schema, form, notes)
    elif kind == "array":
        result["items"] = _items(schema, form, notes)
    rules = [rule for rule in _RULES.get(kind, ()) if not _says_nothing(schema, rule)]
    result |= {rule: schema[rule] for rule in rules if _keeps(schema, rule, form)}
    return _described(result, notes + _notes(schema, (rule for rule in rules if rule not in result)))


def _object(schema: Schema, form: Form, notes: list[str]) -> Schema:
    named, needed = schema.get("properties", {}), dict.fromkeys(schema.get("required", ()), True)
    given = named | {name: True for name in needed if name not in named}
    properties = {name: _rewrite(part, form) for name, part in given.items() if part is not False}
    required = [name for name in needed if name in properties]
    result: Schema = {
        key: value for key, value in (("properties", properties), ("required", required)) if value
    }
    others = True if "patternProperties" in schema else schema.get("additionalProperties", False)
    if form == "enforced":
        if others is not False or not properties:
            raise _NotEnforceable
        result["additionalProperties"] = False
    elif others is not False and form == "usual":
        result["additionalProperties"] = _rewrite(others, form) or True
    elif isinstance(others, dict):
        notes.append(f"values under any other key: {_json(others)}")
    return result


def _items(schema: Schema, form: Form, notes: list[str]) -> Schema:
    rest = schema.get("items", True)
    if not (positions := schema.get("prefixItems")):
        return _rewrite(rest, form)
    labels = (_label(part) or str(part.get("type", "any")) for part in map(_merged, positions))
    notes.append(f"in this order: {', '.join(labels)}")
    is_longer = rest is not False and schema.get("maxItems", len(positions) + 1) > len(positions)
    parts = [*positions, rest] if is_longer and "items" in schema else positions
    return _any_of([_rewrite(part, form) for part in parts], form)


def _any_of(options: list[Schema], form: Form) -> Schema:
    flat = (each for option in options for each in (option["anyOf"] if [*option] == ["anyOf"] else [option]))
    options = list({to_json(option): option for option in flat}.values())
    if form == "plain":
        first = next(
            (option for option in options if option != _PLAIN_NULL), _PLAIN_NULL if options else _PLAIN_ANY
        )
        # Only outlines, since whole schemas inside descriptions would double in size at each level.
        return _described(first, [f"or {_outline(each)}" for each in options if each != first])
    if not options and form == "enforced":
        raise _NotEnforceable
    if not options or not all(options):
        return {}
    return options[0] if len(options) == 1 else {"anyOf": options}


def _outline(schema: Schema) -> str:
    if schema == _PLAIN_NULL:
        return "null"
    members = [f"{name}: {_outline(part)}" for name, part in schema.get("properties", {}).items()]
    if members:
        return f"{{{', '.join(members)}}}"
    return f"[{_outline(schema['items'])}]" if "items" in schema else str(schema.get("enum", schema["type"]))


def _keeps(schema: Schema, rule: str, form: Form) -> bool:
    if rule == "format" and form == "enforced":
        return schema.get(rule) in _KNOWN_FORMATS
    return rule in _KEPT[form] and schema.get(rule) is not None


def _says_nothing(schema: Schema, rule: str) -> bool:
    if rule == "pattern":  # beside a format, it is Zod's long spelling of that format
        return schema.get("format") in _KNOWN_FORMATS
    return schema.get(rule) in (_LARGEST_SAFE_INTEGER, -_LARGEST_SAFE_INTEGER)


def _notes(schema: Schema, rules: Iterable[str]) -> list[str]:
    found = ((rule, schema[rule]) for rule in rules if schema.get(rule) is not None)
    return [f"{rule}: {value if rule in ('format', 'pattern') else _json(value)}" for rule, value in found]


def _label(schema: Schema) -> str:
    return str(schema.get("description") or schema.get("title") or "")


def _described(schema: Schema, notes: list[str]) -> Schema:
    if not notes:
        return schema
    return schema | {"description": f"{schema.get('description', '')} ({'; '.join(notes)})".lstrip()}


def _json(value: Any) -> str:
    return to_json(value).decode()
