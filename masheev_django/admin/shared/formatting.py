"""Formats schemas, arguments and results as plain text, which templates then escape."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.template.defaultfilters import floatformat
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

_TYPE_NAMES = {
    "string": _("text"),
    "integer": _("whole number"),
    "number": _("number"),
    "boolean": _("yes or no"),
    "array": _("list"),
}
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
        return gettext("anything")
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return _either(map(as_json, values))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return _either(dict.fromkeys(name for option in options if (name := _type_name(option)) != "null"))
    kind = schema.get("format") or schema.get("type", gettext("anything"))
    if kind == "array" and "items" in schema:
        return gettext("list of %(type)s") % {"type": _type_name(schema["items"])}
    return _either(str(_TYPE_NAMES.get(name, name)) for name in ([kind] if isinstance(kind, str) else kind))


def _either(names: Iterable[str]) -> str:
    # Translators: between the types or values that a tool's parameter accepts.
    return f" {gettext('or')} ".join(names)


def as_json(value: Any, indent: int | None = None) -> str:
    return _escape_bidi_controls(json.dumps(value, ensure_ascii=False, indent=indent))


def as_text(value: Any) -> str:
    if isinstance(value, str) and value.strip():
        return _escape_bidi_controls(value)
    return line if len(line := as_json(value)) <= 80 else as_json(value, 2)


def argument_list(arguments: dict[str, Any]) -> list[tuple[str, str]]:
    """Lists a call's arguments as text. They are never shortened, as an approval covers them."""
    return [(as_text(name), as_text(value)) for name, value in arguments.items()]


def number(value: int) -> str:
    return floatformat(value, "0g")


def badge(tone: str, label: object) -> str:
    """Returns a state as HTML. The tones are good, bad, waiting and plain."""
    return format_html('<span class="masheev-badge {}">{}</span>', tone, label)


def visitor_name(row: Any) -> str:
    """Names the visitor of a conversation, an approval or a session."""
    if row.user is not None:
        return str(row.user.get_username())
    kind, _, key = row.visitor.partition(":")
    return gettext("Anonymous %(id)s") % {"id": key[:6]} if kind == "anonymous" else gettext("Removed")


def _escape_bidi_controls(text: str) -> str:
    return _BIDI_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
