"""Finds the fields that take a default when a request leaves them out, in a serializer or a JSON Schema."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from django.http import QueryDict
from rest_framework import serializers
from rest_framework.fields import empty

from ...json_values import to_json_value
from ...schemas.subschemas import Schema
from .fields import Input, is_password, not_null

COMPUTED: Any = object()  # a default that a function gives
_DEEPEST = 8
_SCALARS = (
    serializers.RelatedField,
    serializers.CharField,
    serializers.ChoiceField,
    serializers.IntegerField,
)
_LISTS = (
    serializers.ListSerializer,
    serializers.ListField,
    serializers.ManyRelatedField,
    serializers.MultipleChoiceField,
)


@dataclass(frozen=True, slots=True)
class Slot:
    """A place for a value in a request."""

    kind: Literal["any", "scalar", "list", "object", "file"] = "any"
    default: Any = empty  # as JSON. With `empty`, leaving the value out resets nothing.
    parts: dict[str, "Slot"] = field(default_factory=dict)  # an object's
    item: "Slot | None" = None  # a list's
    other_name: str = ""  # under which an answer may show it
    meaning: Any = None  # for a serializer's field, what it stands for and how it is written
    is_option: bool = False  # it holds data only if an answer shows it

    @property
    def has_defaults(self) -> bool:
        inner = (*self.parts.values(), self.item)
        return self.default is not empty or any(each.has_defaults for each in inner if each)

    def over(self, views: "Slot | None") -> "Slot":
        """Joins a slot of `params` with the view's own, which knows more of the value."""
        if views is None:
            return self
        parts = views.parts | {name: part.over(views.parts.get(name)) for name, part in self.parts.items()}
        item = self.item.over(views.item) if self.item else views.item
        return replace(views, default=self.default, parts=parts, item=item, is_option=False)


def serializer_slots(serializer: Any, *, as_form: bool, depth: int = 0) -> dict[str, Slot]:
    """Returns a slot for each writable field."""
    return {
        name: replace(_slot(each, as_form, depth), default=_default(each, as_form), meaning=meaning_of(each))
        for name, each in getattr(serializer, "fields", {}).items()
        if depth <= _DEEPEST and not (each.read_only or isinstance(each, serializers.HiddenField))
        if not _is_password(name, isinstance(each, serializers.BooleanField), each.style.get("input_type"))
    }


def meaning_of(each: Any) -> tuple[str, type | None]:
    relation = getattr(each, "child_relation", each)
    return each.source, type(relation) if isinstance(relation, serializers.RelatedField) else None


def _slot(each: Any, as_form: bool, depth: int) -> Slot:
    if isinstance(each, serializers.Serializer):
        return Slot("object", parts=serializer_slots(each, as_form=as_form, depth=depth + 1))
    if isinstance(each, _LISTS):
        child = getattr(each, "child", None) or getattr(each, "child_relation", None)
        return Slot("list", item=_slot(child, as_form, depth))
    if isinstance(each, serializers.FileField):
        return Slot("file")
    return Slot("scalar" if isinstance(each, _SCALARS) else "any")


def _default(each: Any, as_form: bool) -> Any:
    default = each.default
    if as_form and (absent := each.get_value(QueryDict())) is not empty:
        default = absent  # as for a box that is not ticked
    if isinstance(default, serializers.CreateOnlyDefault):
        return empty
    if default in (list, dict) or isinstance(default, QueryDict):
        return [] if default is list else {}
    is_plain = isinstance(default, str | int | float | list | dict | None)
    return to_json_value(default) if is_plain else empty if default is empty else COMPUTED


def schema_slots(schema: Schema, without_aliases: Schema | None = None) -> dict[str, Slot]:
    """Returns a slot for each property. pydantic answers with a field's own name, where it reads an alias."""
    slots, required = {}, schema.get("required", ())
    plain = (without_aliases or schema).get("properties", {}).items()
    for (name, part), (own_name, own_part) in zip(schema.get("properties", {}).items(), plain, strict=False):
        if not _is_password(name, not_null(part).get("type") == "boolean", not_null(part).get("format")):
            # A constant is what the tool or the view is for, and no value that was left out.
            is_given = name in required or "const" in part
            default = empty if is_given else part.get("default", COMPUTED)
            slots[name] = replace(_schema_slot(part, own_part), default=default, other_name=own_name)
    return slots


def _schema_slot(schema: Schema, without_aliases: Schema) -> Slot:
    part, plain = not_null(schema), not_null(without_aliases)
    if "properties" in part:
        return Slot("object", parts=schema_slots(part, plain))
    if part.get("type") == "array":
        return Slot("list", item=_schema_slot(part.get("items", {}), plain.get("items", {})))
    return Slot("any" if part.get("type", "object") == "object" else "scalar")


def _is_password(name: str, is_boolean: bool, style: str | None) -> bool:
    """No answer shows a password truly, and no model may give one, so it is always left out."""
    return is_password(name, Input(bool if is_boolean else str, secret=style == "password"))
