"""Repairs arguments that a model wrote loosely, such as a list inside a string, or "3" for 3.

A value is replaced only if validation refused it, and only if exactly one reading of it fits its schema.
"""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime, tzinfo
from itertools import islice
from typing import Any

from ...text import parse_json
from ..json_values import json_text, portable_json
from ..time_zones import with_offset
from .subschemas import Schema, SchemaWalker

Path = tuple[str | int, ...]

# A repair can uncover more, as a list inside a string does when its items are loose too.
REPAIR_ROUNDS = 3
_REPAIRS_PER_ROUND = 100
_DEEPEST = 16
_LONGEST_PYTHON_LITERAL = 10_000
_WORDS = {"null": None, "none": None, "true": True, "false": False, "yes": True, "no": False}
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_OMIT = object()


def repair(
    schema: Schema, arguments: dict[str, Any], refused: Iterable[Path], zone: tzinfo | None
) -> dict[str, Any] | None:
    """Copies the arguments with the values at the refused paths repaired; None if none can be."""
    repaired, changed = deepcopy(arguments), False
    walker = SchemaWalker(schema)
    # The deepest first, so that a repair never moves a value that another path leads to.
    for path in sorted(islice(dict.fromkeys(refused), _REPAIRS_PER_ROUND), key=len, reverse=True):
        if not path:
            continue
        *steps, key = _with_text_keys(path, repaired)
        holder: Any = repaired
        holders = walker.root
        for step in steps:
            holder, holders = holder[step], walker.part(holders, step)
        optional = isinstance(key, str) and any(
            key in each.get("properties", ()) and key not in each.get("required", ()) for each in holders
        )
        match _readings(holder[key], walker.part(holders, key), optional, zone):
            case [reading] if reading is _OMIT:
                del holder[key]
            case [reading]:
                holder[key] = reading
            case _:
                continue
        changed = True
    return repaired if changed else None


def _with_text_keys(path: Path, value: Any) -> Iterator[Any]:
    """Yields a path's steps. The validator gives an object's key as a number if it looks like one."""
    for step in path:
        if isinstance(value, dict) and step not in value:
            step = next(key for key in value if key.isdecimal() and int(key) == step)
        yield step
        value = value[step]


def _readings(value: Any, schemas: list[Schema], optional: bool, zone: tzinfo | None) -> list[Any]:
    """Lists the other values that this one could stand for, among those that the schemas take."""
    if _fits(value, schemas):
        return _as_formatted_text(value, schemas, optional, zone) if isinstance(value, str) else []
    if value is None:
        return [_OMIT] if optional else []
    found = {json_text(each): each for each in _conversions(value, schemas) if _fits(each, schemas)}
    if "null" not in found and _is_null_word(value):
        return [*found.values(), *[_OMIT] * optional]
    if not found and _is_one_item(value) and _fits([value], schemas):
        return [[value]]
    return list(found.values())


def _conversions(value: Any, schemas: list[Schema]) -> Iterator[Any]:
    if type(value) is int:
        yield str(value)  # not a float, whose trailing zeros are lost
        if value in (0, 1):
            yield bool(value)
    elif isinstance(value, str):
        word = value.strip().casefold()
        if word in _WORDS:
            yield _WORDS[word]
        for schema in schemas:
            yield from (each for each in _listed(schema) or () if str(each).casefold() == word)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            yield _decode(value.strip())


def _decode(text: str) -> Any:
    """Reads JSON, or a list or dictionary as Python prints it."""
    try:
        value = parse_json(text, _DEEPEST)
    except ValueError:
        if not text.startswith(("[", "{")) or "\\" in text or len(text) > _LONGEST_PYTHON_LITERAL:
            raise
        value = parse_json(json.dumps(ast.literal_eval(text)), _DEEPEST)
    if portable_json(value) != value:
        raise ValueError("it holds a number that is too large to store")
    return value


def _as_formatted_text(text: str, schemas: list[Schema], optional: bool, zone: tzinfo | None) -> list[Any]:
    """Lists the readings of a string that has the right type, and was refused for its format."""
    strings = [schema for schema in schemas if _fits(text, [schema])]
    if not all("format" in schema or "pattern" in schema for schema in strings):
        return []
    if _is_null_word(text):
        return [None] if _fits(None, schemas) else [_OMIT] * optional
    # Zod takes only UTC by default, while the model writes the visitor's time.
    if all(schema.get("format") == "date-time" and "pattern" in schema for schema in strings):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(with_offset(text, zone) if zone else text)
            if moment.tzinfo and not text.endswith("Z"):
                return [moment.astimezone(UTC).isoformat().replace("+00:00", "Z")]
    return []


def _is_one_item(value: Any) -> bool:
    """Tells whether a value given for a list must be its one item. "a, b" may be two, and `{}` none."""
    if isinstance(value, str):
        return bool(re.fullmatch(r"[\w@.:+-]+", value))
    return type(value) in (int, float) or (isinstance(value, dict) and bool(value))


def _is_null_word(value: Any) -> bool:
    return isinstance(value, str) and _WORDS.get(value.strip().casefold(), ...) is None


def _listed(schema: Schema) -> list[Any] | None:
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _fits(value: Any, schemas: list[Schema]) -> bool:
    """Tells whether any schema takes this type and lists this value. Validation decides the rest."""
    kind = _TYPES.get(type(value), "null")
    is_whole = kind == "integer" or (kind == "number" and value.is_integer())
    kinds = {"integer", "number"} if is_whole else {kind}
    for schema in schemas:
        types, listed = schema.get("type", kind), _listed(schema)
        if kinds.intersection([types] if isinstance(types, str) else types) and (
            listed is None
            or any(each == value and (type(each) is bool) == (kind == "boolean") for each in listed)
        ):
            return True
    return False
