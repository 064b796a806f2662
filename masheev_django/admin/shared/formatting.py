"""Formats schemas, arguments and results as plain text, which templates then escape."""

import json
import re
from typing import Any, NamedTuple

_TYPE_NAMES = {"string": "text", "integer": "whole number", "boolean": "yes or no", "array": "list"}
_DEEPEST = 3
# They would let a value reorder itself, and so read as something other than what is approved.
_BIDI_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Parameter(NamedTuple):
    name: str
    type: str
    required: bool
    description: str


def parameters_of(schema: Any, prefix: str = "") -> list[Parameter]:
    """Lists a schema's fields, nested ones by their path. A page may have written it, so it can be odd."""
    if not isinstance(schema, dict) or prefix.count(".") >= _DEEPEST:
        return []
    found = []
    for name, part in schema.get("properties", {}).items():
        part = part if isinstance(part, dict) else {}
        required = name in schema.get("required", ())
        found.append(Parameter(prefix + name, _type_name(part), required, part.get("description", "")))
        found += parameters_of(part.get("items", part), f"{prefix}{name}.")
    return found


def _type_name(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "anything"
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return " or ".join(map(as_json, values))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(
            dict.fromkeys(name for option in options if (name := _type_name(option)) != "null")
        )
    kind = schema.get("format") or schema.get("type", "anything")
    if kind == "array" and "items" in schema:
        return f"list of {_type_name(schema['items'])}"
    return " or ".join(_TYPE_NAMES.get(name, name) for name in ([kind] if isinstance(kind, str) else kind))


def as_json(value: Any, indent: int | None = None) -> str:
    return _escape_bidi_controls(json.dumps(value, ensure_ascii=False, indent=indent))


def as_text(value: Any) -> str:
    if isinstance(value, str) and value.strip():
        return _escape_bidi_controls(value)
    return line if len(line := as_json(value)) <= 80 else as_json(value, 2)


def argument_list(arguments: dict[str, Any]) -> list[tuple[str, str]]:
    """Lists a call's arguments as text. They are never shortened, as an approval covers them."""
    return [(as_text(name), as_text(value)) for name, value in arguments.items()]


def visitor_name(row: Any) -> str:
    """Names the visitor of a conversation, an approval or a session."""
    if row.user is not None:
        return str(row.user.get_username())
    kind, _, key = row.visitor.partition(":")
    return f"Anonymous {key[:6]}" if kind == "anonymous" else "Removed"


def _escape_bidi_controls(text: str) -> str:
    return _BIDI_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
