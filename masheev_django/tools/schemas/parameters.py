"""Builds the schema of typed parameters with pydantic, and parses arguments. Needs no Django settings."""

import json
import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema
from typing_extensions import TypedDict

from ..exceptions import InvalidArguments, list_problems
from ..json_values import to_json_value
from .subschemas import Schema, inline_references, map_subschemas

_NULL = {"type": "null"}


def record_type(fields: Mapping[str, Any]) -> Any:
    """Builds a type for objects with these keys. Unlike a model's fields, they may have any name."""
    record = TypedDict("Arguments", dict(fields))  # type: ignore[misc]  # noqa: UP013
    return with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))(record)


class Parameters:
    """The schema of a record type or a pydantic model, and the check of arguments against it."""

    def __init__(self, shape: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)
        full = inline_references(self._adapter.json_schema(schema_generator=_Generator))
        self._nullable = {name for name, part in full["properties"].items() if _takes_null(part)}
        # A nested model ignores unknown keys by default, so part of an approved call would be dropped.
        is_open = '"additionalProperties": true' in json.dumps(full, default=str)
        self._extra: Literal["forbid"] | None = None if is_open else "forbid"
        self.schema: Schema = to_json_value(_compact_schema(full))
        self.schema.pop("description", None)

    def parse(self, arguments: Mapping[str, Any]) -> Any:
        """Converts JSON arguments to the declared types. Raises `InvalidArguments`."""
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
        try:
            parsed = self._adapter.validate_json(json.dumps(given, default=str), extra=self._extra)
        except ValidationError as error:
            raise InvalidArguments(list_problems((e["loc"], e["msg"]) for e in error.errors())) from None
        defaults = known.keys() - given.keys()
        if problems := list_problems(
            p for p in _invalid_numbers(given, parsed, ()) if p[0][0] not in defaults
        ):
            raise InvalidArguments(problems)
        return parsed


def _invalid_numbers(given: Any, parsed: Any, path: tuple[Any, ...]) -> Iterator[tuple[Any, str]]:
    """Finds what pydantic lets through as a number: `true`, and NaN, which slips past a threshold."""
    if isinstance(parsed, BaseModel):
        parsed = {name: value for name, value in parsed if name in parsed.model_fields_set}
    elif is_dataclass(parsed):
        parsed = {name: getattr(parsed, name, None) for name in parsed.__dataclass_fields__}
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


def _takes_null(schema: Schema) -> bool:
    if "anyOf" in schema:
        return any(map(_takes_null, schema["anyOf"]))
    return schema.get("type") in (None, "null")


def _compact_schema(schema: Schema) -> Schema:
    """Removes the keywords that cost tokens and tell the model nothing."""
    compact = map_subschemas(schema, _compact_schema)
    for keyword in ("title", "discriminator"):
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
