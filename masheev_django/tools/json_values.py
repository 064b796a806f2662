"""Converts Python values to JSON that the database, a channel layer and a provider all take unchanged."""

import json
import math
from collections.abc import ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from typing import Any

from django.db import DatabaseError
from django.db.models import Model, QuerySet
from django.utils.functional import Promise
from pydantic_core import to_jsonable_python

from ..text import storable


class NotJson(ValueError):
    """Reports that a value has no JSON form."""


def to_json_value(value: Any) -> Any:
    """Converts a value to dicts, lists and scalars, or raises `NotJson`.

    A queryset's database error passes through, since it may have ended a transaction.
    """
    try:
        return portable_json(to_jsonable_python(value, fallback=_django_value, by_alias=True))
    except DatabaseError:
        raise
    except Exception as error:
        raise NotJson(str(error)) from error


def _django_value(value: Any) -> Any:
    if isinstance(value, Promise):
        return str(value)
    if isinstance(value, Model):  # never its fields, which may be a password hash or a cost price
        return {"id": value.pk, "label": str(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, QuerySet | Sequence | KeysView | ValuesView | ItemsView | Iterator):
        return list(value)
    raise NotJson(f"{type(value).__qualname__} has no JSON form")


def portable_json(value: Any) -> Any:
    """Replaces the strings and numbers that a database or a channel layer would refuse."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable(key): portable_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [portable_json(item) for item in value]
    # JSON has no NaN, and the Redis layer no integer beyond 64 bits.
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, int) and value.bit_length() > 63:
        return str(value)
    return value


def json_text(value: Any) -> str:
    """Serialises a value as compact JSON."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def json_size(value: Any) -> int:
    """Returns the number of bytes in a value's compact JSON."""
    return len(json_text(value).encode())


def deeper_than(value: Any, levels: int | None) -> bool:
    """Tells whether a value is nested more than `levels` deep."""
    if levels is None or not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(deeper_than(item, levels - 1) for item in items)
