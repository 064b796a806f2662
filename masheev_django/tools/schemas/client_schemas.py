"""Checks untrusted JSON Schemas, and values against them, with no network access and at a bounded cost."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from functools import lru_cache, partial
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from ...conf import exceeds, limits
from ...errors import BadInput
from ...text import storable, storable_json
from ..exceptions import InvalidArguments, list_problems
from ..json_values import deeper_than, json_size
from .loose_json import REPAIR_ROUNDS, Path, repair
from .offsets import add_offsets
from .subschemas import Schema, SchemaError, inline_references, map_subschemas, subschemas_of

if TYPE_CHECKING:
    from jsonschema_rs import Draft202012Validator, ValidationError

_ERRORS_READ, _MOST_ERRORS_BUILT = 100, 100_000
_CHOICES_PER_ERROR = 20  # an error holds a copy of its `enum`, and this many cost as much as the error
# Their cost can double with each level of nesting, and neither Zod nor pydantic writes them.
_REFUSED = ("$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems")
# Not `time` and `date-time`: JSON Schema demands an offset there, and Zod and pydantic do not.
_CHECKED_FORMATS = {name: name for name in ("date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")}
_CHECKED_FORMATS["uri"] = "iri"  # both also accept an address in any script
# Matching costs up to a pattern's compiled size for each character, so a schema's patterns share a budget.
_PATTERN_BUDGET_KIB = 512
_PATTERN_SIZES_KIB = (256, 64, 16, 4)
_LONGEST_PATTERN = 1000
# Folding the case of a wide class takes milliseconds, whatever its compiled size.
_IGNORES_CASE = re.compile(r"\(\?[A-Za-z]*i")


def check_schema(schema: Any, what: str) -> Schema:
    """Returns the schema with references inlined, ready to store. Raises `BadInput`, naming `what`."""
    try:
        return _checked(schema)
    except SchemaError as error:
        raise BadInput("invalid_schema", storable(f"{what} {error}.")) from None


class _Refused(Exception):
    """Says why a value is invalid, where the validator's own errors cannot."""


def schema_problems(schema: Schema, value: Any) -> str | None:
    """Says what is wrong with a value, given a schema that `check_schema` returned."""
    try:
        return _describe(_errors(schema, _as_stored(value))) or None
    except _Refused as refusal:
        return str(refusal)


def parse_arguments(schema: Schema, arguments: dict[str, Any], zone: tzinfo | None) -> dict[str, Any]:
    """Returns arguments that fit a checked schema, repaired and with offsets. Raises `InvalidArguments`."""
    try:
        arguments = _as_stored(arguments)
        for rounds_left in reversed(range(REPAIR_ROUNDS + 1)):
            if zone and '"date-time"' in json.dumps(schema):
                arguments = add_offsets(schema, arguments, zone)
            if not (errors := _errors(schema, arguments)):
                return arguments
            if (
                not rounds_left
                or (repaired := repair(schema, arguments, _refused_paths(errors), zone)) is None
            ):
                break
            arguments = repaired
    except _Refused as refusal:
        raise InvalidArguments(str(refusal)) from None
    raise InvalidArguments(_describe(errors))


def _as_stored(value: Any) -> Any:
    try:
        return storable_json(json.loads(json.dumps(value, allow_nan=False)))
    except ValueError:
        raise _Refused("NaN and Infinity are not allowed") from None


def _errors(schema: Schema, value: Any) -> list["ValidationError"]:
    validator = _validator(json.dumps(schema))
    if validator.is_valid(value):
        return []
    # The validator builds all its errors at once: one for each part of the value and rule that it breaks.
    if _most_errors_per_part(schema) * (json.dumps(value).count(",") + 1) > _MOST_ERRORS_BUILT:
        raise _Refused("The value does not fit its schema, and both are too large to say where")
    return list(islice(validator.iter_errors(value), _ERRORS_READ))


def _most_errors_per_part(schema: Schema) -> float:
    """Estimates how many errors one part of a value can have. Branches add up; properties do not."""
    branches = [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
    own = (
        1 + len(branches) + len(schema.get("required", ())) + len(schema.get("enum", ())) / _CHOICES_PER_ERROR
    )
    properties = [each for each in schema.get("properties", {}).values() if isinstance(each, dict)]
    others = subschemas_of(schema | {"properties": {}})
    return float(
        own + sum(map(_most_errors_per_part, others)) + max(map(_most_errors_per_part, properties), default=0)
    )


def _describe(errors: Iterable["ValidationError"]) -> str:
    return list_problems((error.instance_path, error.message) for error in errors)


def _refused_paths(errors: Iterable["ValidationError"]) -> Iterator[Path]:
    """Yields the path of each refused value, including those that a union's branches refused."""
    for error in errors:
        yield tuple(error.instance_path)
        for branch in getattr(error.kind, "context", ()):
            yield from _refused_paths(branch)


def _checked(schema: Any) -> Schema:
    if not isinstance(schema, dict):
        raise SchemaError("must be a JSON Schema object")
    most_bytes, most_levels = limits().schema_bytes, limits().json_depth
    if deeper_than(schema, most_levels):
        raise SchemaError(f"is nested more than {most_levels} deep")
    try:
        size = json_size(schema := storable_json(schema))
    except (TypeError, ValueError):
        raise SchemaError("must be plain JSON, without NaN or Infinity") from None
    if exceeds(size, most_bytes):
        raise SchemaError(f"is larger than {most_bytes} bytes")
    inlined = _current_draft(inline_references(schema, 4 * (most_bytes or size * 16)))
    _validator(json.dumps(inlined))
    return inlined


def _current_draft(schema: Schema) -> Schema:
    schema = map_subschemas(schema, _current_draft)
    for keyword in _REFUSED:
        if keyword in schema:
            raise SchemaError(f"uses {keyword}, which is not supported")
    further_items = schema.pop("additionalItems", None)  # without a tuple it means nothing
    if isinstance(schema.get("items"), list):  # a tuple, before 2020
        schema["prefixItems"] = schema.pop("items")
        if further_items is not None:
            schema["items"] = further_items
    return schema


@lru_cache(maxsize=128)
def _validator(text: str) -> "Draft202012Validator":
    """Compiles the rules of a schema that can be enforced. Raises `SchemaError`."""
    import jsonschema_rs

    try:
        jsonschema_rs.meta.validate(schema := json.loads(text))
        return _compile(_enforced_rules(schema, _PatternBudget()), max(_PATTERN_SIZES_KIB))
    except jsonschema_rs.ValidationError as error:
        problem = list_problems([(error.instance_path, error.message)])
        raise SchemaError(f"is not a valid JSON Schema: {problem}") from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(f"is not a valid JSON Schema: {error!s:.200}") from None


def _compile(schema: Schema, pattern_kib: int) -> "Draft202012Validator":
    import jsonschema_rs

    linear = jsonschema_rs.RegexOptions(size_limit=pattern_kib * 1024, dfa_size_limit=64 * 1024)
    return jsonschema_rs.Draft202012Validator(
        schema, offline=True, validate_formats=True, pattern_options=linear
    )


class _PatternBudget:
    """Admits one schema's patterns, in order, for as long as their compiled sizes fit."""

    def __init__(self) -> None:
        self._left = _PATTERN_BUDGET_KIB

    def admits(self, pattern: str) -> bool:
        if self._left <= 0 or len(pattern) > _LONGEST_PATTERN or _IGNORES_CASE.search(pattern):
            return False
        size = min(takewhile(partial(_compiles, pattern), _PATTERN_SIZES_KIB), default=None)
        fits = size is not None and size <= self._left
        self._left -= size if size and fits else min(_PATTERN_SIZES_KIB)  # trying has a cost too
        return fits


def _compiles(pattern: str, kib: int) -> bool:
    try:
        _compile({"pattern": pattern}, kib)
    except ValueError:
        return False
    return True


def _enforced_rules(given: Schema, budget: _PatternBudget) -> Schema:
    """Copies a schema without the patterns and formats that are only hints. It never refuses more."""
    schema = map_subschemas(given, lambda child: _enforced_rules(child, budget))
    if "pattern" in schema and not budget.admits(schema["pattern"]):
        del schema["pattern"]
    # Beside a format, a pattern is Zod's spelling of it, so checking either one is enough.
    if (name := _CHECKED_FORMATS.get(schema.pop("format", ""))) and "pattern" not in schema:
        schema["format"] = name
    if named := schema.get("patternProperties"):
        schema["patternProperties"] = {key: part for key, part in named.items() if budget.admits(key)}
        if len(schema["patternProperties"]) < len(named):
            schema.pop("additionalProperties", None)
    # Under these keywords, a subschema that accepts more would make the whole refuse more.
    for keyword, dependent in (("not", "not"), ("if", "if"), ("contains", "maxContains")):
        if schema.get(keyword) != given.get(keyword):
            schema.pop(dependent, None)
    if schema.get("oneOf") != given.get("oneOf"):
        schema["allOf"] = [*schema.get("allOf", ()), {"anyOf": schema.pop("oneOf")}]
    return schema
