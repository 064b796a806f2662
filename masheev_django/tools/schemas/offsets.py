"""Gives the times in JSON arguments their offset, before anything validates or compares them."""

from datetime import tzinfo
from typing import Any

from ..time_zones import with_offset
from .subschemas import AS_WRITTEN, Schema, SchemaWalker, of_type

_DATE_CHARS = len("2030-01-31")


def add_offsets(schema: Schema, arguments: dict[str, Any], zone: tzinfo) -> dict[str, Any]:
    """Copies the arguments, adding the zone's offset to each `date-time` that has none."""
    walker = SchemaWalker(schema)

    def add(value: Any, schemas: list[Schema]) -> Any:
        if any(AS_WRITTEN in each for each in schemas):
            return value
        if isinstance(value, dict):
            return {key: add(item, walker.part(schemas, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [add(item, walker.part(schemas, index)) for index, item in enumerate(value)]
        return with_offset(value, zone) if isinstance(value, str) and _is_time(value, schemas) else value

    with_offsets: dict[str, Any] = add(arguments, walker.root)
    return with_offsets


def _is_time(text: str, schemas: list[Schema]) -> bool:
    """Tells whether the text can only be a time, and may have an offset. A pattern might forbid one."""
    formats = {None if "pattern" in each else each.get("format") for each in of_type(schemas, "string")}
    return formats == {"date-time"} or (formats == {"date-time", "date"} and len(text) > _DATE_CHARS)
