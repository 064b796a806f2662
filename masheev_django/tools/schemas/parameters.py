"""Builds the schema of typed parameters with pydantic, and parses arguments. Needs no Django settings."""

import json
import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from datetime import date, datetime, tzinfo
from decimal import Decimal
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema
from typing_extensions import TypedDict

from ...conf import TAKES_FILE
from ..exceptions import InvalidArguments, list_problems
from ..json_values import portable_json, to_json_value
from ..time_zones import local_time, map_datetimes
from .attachments import attachment_parameters
from .loose_json import REPAIR_ROUNDS, Path, repair
from .offsets import add_offsets
from .subschemas import AS_WRITTEN, Schema, inline_references, map_subschemas

_NULL = {"type": "null"}
_NAIVE_FORMAT = "date-time-local"


def record_type(fields: Mapping[str, Any]) -> Any:
    """Builds a type for objects with these keys. Unlike a model's fields, they may have any name."""
    record = TypedDict("Arguments", dict(fields))  # type: ignore[misc]  # noqa: UP013
    return with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))(record)


class Parameters:
    """The schema of a record type or a pydantic model, and the check of arguments against it."""

    def __init__(self, shape: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)
        full = inline_references(self._adapter.json_schema(schema_generator=_Generator))
        self._full = full
        self.attachment_parameters = attachment_parameters(full)
        self._nullable = {name for name, part in full["properties"].items() if _takes_null(part)}
        text = json.dumps(full, default=str)
        self._takes_times, self._takes_naive_times = '"date-time' in text, f'"{_NAIVE_FORMAT}"' in text
        # A nested model ignores unknown keys by default, so part of an approved call would be dropped.
        is_open = '"additionalProperties": true' in text
        self._extra: Literal["forbid"] | None = None if is_open else "forbid"
        self.schema: Schema = to_json_value(_compact_schema(full))
        self.schema.pop("description", None)

    def parse(self, arguments: Mapping[str, Any], zone: tzinfo | None = None) -> Any:
        """Converts JSON arguments to the declared types, naive times to `zone`. Raises `InvalidArguments`."""
        return self._read(arguments, zone)[1]

    def shown(self, arguments: Mapping[str, Any], zone: tzinfo | None) -> dict[str, Any]:
        """Returns the arguments as JSON, with each loosely written value as `parse` reads it."""
        shown: dict[str, Any] = _as_read(*self._read(arguments, zone))
        return shown

    def _read(self, arguments: Mapping[str, Any], zone: tzinfo | None) -> tuple[dict[str, Any], Any]:
        known, required = self.schema["properties"], self.schema.get("required", ())
        if unknown := [name for name in arguments if name not in known]:
            problems = list_problems(([name], "no such parameter") for name in unknown)
            raise InvalidArguments(f"{problems}. The parameters are: {', '.join(known) or 'none'}.")
        # Models often write null for a parameter that they mean to leave out.
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None or name in self._nullable or name in required
        }
        zone = zone if self._takes_times else None
        given, parsed = self._validate(given, zone)
        defaults = known.keys() - given.keys()
        if problems := list_problems(
            p for p in _invalid_numbers(given, parsed, ()) if p[0][0] not in defaults
        ):
            raise InvalidArguments(problems)
        return given, map_datetimes(parsed, partial(self._in_zone, zone)) if zone else parsed

    def _validate(self, given: dict[str, Any], zone: tzinfo | None) -> tuple[dict[str, Any], Any]:
        for rounds_left in reversed(range(REPAIR_ROUNDS + 1)):
            if zone:
                given = add_offsets(self._full, given, zone)
            try:
                return given, self._adapter.validate_json(json.dumps(given, default=str), extra=self._extra)
            except ValidationError as error:
                errors = error.errors()
            refused = (_path_in(given, error["loc"]) for error in errors)
            if not rounds_left or (repaired := repair(self._full, given, refused, zone)) is None:
                break
            given = repaired
        raise InvalidArguments(list_problems((error["loc"], error["msg"]) for error in errors))

    def _in_zone(self, zone: tzinfo, moment: datetime) -> datetime:
        """Gives the zone itself to a time that has its offset, or that a validator or default left naive."""
        if moment.tzinfo is None:
            return moment if self._takes_naive_times else moment.replace(tzinfo=zone)
        local = moment.replace(tzinfo=zone)
        return local if local.utcoffset() == moment.utcoffset() else moment


def _path_in(value: Any, location: Path) -> Path:
    """Returns the steps of an error's location that lead into the value. Others name a union's branch."""
    path = []
    for step in location:
        is_index = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if is_index or (isinstance(value, dict) and step in value):
            path.append(step)
            value = value[step]
    return tuple(path)


def _given_fields(parsed: Any) -> Any:
    """Returns a model's or a dataclass's values by name, and anything else as it is."""
    if isinstance(parsed, BaseModel):
        return {name: value for name, value in parsed if name in parsed.model_fields_set}
    if is_dataclass(parsed):
        return {name: getattr(parsed, name, None) for name in parsed.__dataclass_fields__}
    return parsed


def _as_read(given: Any, parsed: Any) -> Any:
    """Rewrites what pydantic converts by itself, such as "off" for false, or a timestamp for a time."""
    parsed = _given_fields(parsed)
    if isinstance(given, dict):
        return {key: _as_read(item, _part(parsed, key)) for key, item in given.items()}
    if isinstance(given, list):
        return [_as_read(item, _part(parsed, index)) for index, item in enumerate(given)]
    if isinstance(parsed, date):
        return (local_time(parsed) if isinstance(parsed, datetime) else parsed).isoformat()
    if isinstance(parsed, bool) or (isinstance(given, str) and type(parsed) in (int, float)):
        return portable_json(parsed)
    return given


def _invalid_numbers(given: Any, parsed: Any, path: tuple[Any, ...]) -> Iterator[tuple[Any, str]]:
    """Finds what pydantic lets through as a number: `true`, and NaN, which slips past a threshold."""
    parsed = _given_fields(parsed)
    if isinstance(parsed, dict):
        for key, item in parsed.items():
            yield from _invalid_numbers(_part(given, key), item, (*path, key))
    elif isinstance(parsed, list | tuple | set | frozenset | deque):
        for index, item in enumerate(parsed):
            yield from _invalid_numbers(_part(given, index), item, (*path, index))
    elif isinstance(parsed, float | Decimal) and not math.isfinite(parsed):
        yield path, "Input should be a finite number"
    elif isinstance(given, bool) and type(parsed) in (int, float):
        yield path, "Input should be a number, not true or false"


def _part(given: Any, key: Any) -> Any:
    try:
        return given[key]
    except (LookupError, TypeError):
        return None


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Schema:
        """Describes a decimal as a number. Text is accepted too, but its pattern would cost tokens."""
        number: Schema = super().decimal_schema(schema)["anyOf"][0]
        return number

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Schema:
        """Describes a `NaiveDatetime` by OpenAPI's format for it, since `date-time` has an offset."""
        is_naive = schema.get("tz_constraint") == "naive"
        return super().datetime_schema(schema) | ({"format": _NAIVE_FORMAT} if is_naive else {})

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Schema:
        """Marks a value that the site's own validator reads first, and so must get as it was written."""
        return super().function_before_schema(schema) | {AS_WRITTEN: True}

    def function_wrap_schema(self, schema: core_schema.WrapValidatorFunctionSchema) -> Schema:
        return super().function_wrap_schema(schema) | {AS_WRITTEN: True}


def _takes_null(schema: Schema) -> bool:
    if "anyOf" in schema:
        return any(map(_takes_null, schema["anyOf"]))
    return schema.get("type") in (None, "null")


def _compact_schema(schema: Schema) -> Schema:
    """Removes the keywords that cost tokens and tell the model nothing."""
    compact = map_subschemas(schema, _compact_schema)
    for keyword in ("title", "discriminator", AS_WRITTEN, TAKES_FILE):
        compact.pop(keyword, None)
    if compact.get("additionalProperties") is False:
        del compact["additionalProperties"]
    for name, part in compact.get("properties", {}).items():
        if part.get("default", ...) is None and name not in compact.get("required", ()):
            compact["properties"][name] = _without_null(part)
    return compact


def _without_null(schema: Schema) -> Schema:
    """Removes null from a parameter whose default is None, since leaving it out says the same."""
    rest = {key: value for key, value in schema.items() if key not in ("default", "anyOf")}
    choices = [choice for choice in schema.get("anyOf", ()) if choice != _NULL]
    if len(choices) > 1:
        return {"anyOf": choices} | rest
    return (choices[0] if choices else {}) | rest
