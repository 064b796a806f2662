"""Checks a request against an SDK's own types. Unlike pydantic, it also finds unknown nested fields."""

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

_hints = cache(lambda kind: get_type_hints(kind, include_extras=True))


def mismatches(value, kind, path="body"):
    """Yields each way in which parsed JSON is not of the type `kind`."""
    kind = getattr(kind, "__value__", kind)
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return
    if origin in (Required, NotRequired, Annotated):
        yield from mismatches(value, arguments[0], path)
    elif origin in (Union, UnionType):
        yield from min((list(mismatches(value, each, path)) for each in arguments), key=_distance)
    elif origin is Literal:
        if value not in arguments:
            yield f"Invalid value at {path}: {value!r}"
    elif is_typeddict(kind) and isinstance(value, dict):
        yield from _field_mismatches(value, _hints(kind), path)
    elif origin in (dict, Mapping) and isinstance(value, dict):
        for name, each in value.items():
            yield from mismatches(each, arguments[1], f"{path}.{name}")
    elif origin and origin not in (dict, Mapping) and isinstance(value, list):
        for index, each in enumerate(value):
            yield from mismatches(each, arguments[0], f"{path}[{index}]")
    elif type(value) is not kind and (type(value), kind) != (int, float):
        yield f"Invalid type at {path}: {type(value).__name__}"


def _field_mismatches(value, fields, path):
    for name, each in value.items():
        if name in fields:
            yield from mismatches(each, fields[name], f"{path}.{name}")
        else:
            yield f"Unknown parameter: {path}.{name}"
    for name, kind in fields.items():
        if get_origin(kind) is Required and name not in value:
            yield f"Missing required parameter: {path}.{name}"


def _distance(found):
    """Of a union's members, the one with the right type and tag gives the clearest message."""
    return sum(100 if each.startswith("Invalid") else 1 for each in found)


def model_mismatches(value, model):
    """The same for an SDK whose types are pydantic models, which drop a field that they do not know."""
    try:
        kept = model.model_validate(value).model_dump(by_alias=True, mode="json")
    except ValueError as error:
        yield str(error)
    else:
        yield from _dropped(value, kept, "body")


def _dropped(value, kept, path):
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from _dropped(each, kept[index], f"{path}[{index}]")
    elif isinstance(value, dict):
        for name, each in value.items():
            if name in kept:
                yield from _dropped(each, kept[name], f"{path}.{name}")
            elif each is not None:
                yield f"Unknown parameter: {path}.{name}"
