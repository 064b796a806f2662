"""Writes arguments as a browser would write a query or a form."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.utils.formats import get_format

from ...json_values import json_text, to_json_value


def form_encoded(
    values: Mapping[str, Any], fields: Mapping[str, forms.Field], prefix: str | None = None
) -> str:
    """URL-encodes values as each field's widget would, for a form that was not fetched."""
    pairs = []
    for name, value in values.items():
        for key, part, widget in widget_parts(
            f"{prefix}-{name}" if prefix else name, value, fields.get(name)
        ):
            pairs += [(key, text) for text in _texts(part, widget)]
    return urlencode(pairs)


def widget_parts(name: str, value: Any, field: forms.Field | None) -> Iterator[tuple[str, Any, Any]]:
    """Yields the name, JSON value and widget of each control by which a field takes a value."""
    widget = field.widget if field else None
    if isinstance(widget, forms.MultiWidget):
        parts: Any = value if isinstance(value, list | tuple) else widget.decompress(value)
        for suffix, part, inner in zip(widget.widgets_names, parts, widget.widgets, strict=False):  # type: ignore[attr-defined]
            yield name + suffix, to_json_value(part), inner
    elif isinstance(widget, forms.SelectDateWidget):
        for unit in ("year", "month", "day"):
            yield f"{name}_{unit}", getattr(value, unit, None), None
    elif isinstance(field, forms.JSONField):
        yield name, json_text(to_json_value(value)), widget
    elif isinstance(field, forms.IntegerField) and field.localize and value not in (None, ""):
        yield name, str(value).replace(".", get_format("DECIMAL_SEPARATOR")), widget  # or 1.500 is 1500
    elif isinstance(field, forms.DateField) and isinstance(value, date) and "input_formats" in vars(field):
        yield name, value.strftime(vars(field)["input_formats"][0]), widget
    else:
        yield name, to_json_value(value), widget


def as_text(value: Any) -> str:
    """Writes a JSON value as a control holds it."""
    return json_text(value) if isinstance(value, bool | dict | list) else str(value)


def _texts(value: Any, widget: Any) -> list[str]:
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if value else []
    if (
        isinstance(value, bool)
        and hasattr(widget, "choices")
        and not isinstance(widget, forms.NullBooleanSelect)
    ):
        return [str(value)]  # as its choices spell it
    return [as_text(item) for item in (value if isinstance(value, list) else [value]) if item is not None]
