"""Writes arguments as a browser would write a query or a form."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.utils.formats import get_format

from ...json_values import json_text, to_json_value


def shown_values(form: forms.BaseForm) -> dict[str, Any]:
    """Returns what a visitor would send by submitting this form untouched."""
    return {bound.name: bound.value() for bound in form if not isinstance(bound.field, forms.FileField)}


def form_encoded(
    values: Mapping[str, Any],
    fields: Mapping[str, forms.Field],
    prefix: str | None = None,
    shown: Mapping[str, Any] | None = None,
) -> str:
    """URL-encodes `values` over the form's `shown` ones, as each field's widget would."""
    written = dict(shown or {})
    for name, value in values.items():
        field = fields.get(name)
        if isinstance(field, forms.JSONField):
            written[name] = json_text(to_json_value(value))
        else:
            written[name] = value if isinstance(field, forms.SplitDateTimeField) else to_json_value(value)
    pairs = []
    for name, value in written.items():
        field = fields.get(name)
        if isinstance(field, forms.IntegerField) and field.localize and value not in (None, ""):
            value = str(value).replace(".", get_format("DECIMAL_SEPARATOR"))  # or 1.500 may be read as 1500
        widget = field.widget if field else None
        pairs += list(_pairs(f"{prefix}-{name}" if prefix else name, value, widget))
    return urlencode(pairs)


def _pairs(name: str, value: Any, widget: Any) -> Iterator[tuple[str, str]]:
    if isinstance(widget, forms.MultiWidget):
        parts: Any = value if isinstance(value, list | tuple) else widget.decompress(value)
        for suffix, part, inner in zip(widget.widgets_names, parts, widget.widgets, strict=False):  # type: ignore[attr-defined]
            yield from _pairs(name + suffix, part, inner)
    elif isinstance(widget, forms.CheckboxInput):
        if value:
            yield name, "on"
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _pairs(name, item, None)
    elif isinstance(value, bool) and not _lists_choices(widget):
        yield name, json_text(value)
    elif value is not None:
        yield name, json_text(value) if isinstance(value, dict) else str(value)


def _lists_choices(widget: Any) -> bool:
    """Tells whether a widget spells a boolean as its choices do, which is "True"."""
    return hasattr(widget, "choices") and not isinstance(widget, forms.NullBooleanSelect)
