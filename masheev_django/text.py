"""Makes text and JSON from outside safe to store."""

import json
import math
import re
from typing import Any

# PostgreSQL refuses U+0000, and a lone surrogate cannot be encoded at all.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def storable_json(value: Any, depth: float = math.inf) -> Any:
    """Applies `storable` to each key and string of a plain JSON value, nested at most `depth` deep."""
    if isinstance(value, str):
        return storable(value)
    if not isinstance(value, dict | list):
        return value
    if depth < 1:
        raise RecursionError
    if isinstance(value, dict):
        return {storable(key): storable_json(item, depth - 1) for key, item in value.items()}
    return [storable_json(item, depth - 1) for item in value]


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{literal[:20]} is not a finite number")
    return number


def parse_json(source: str | bytes, depth: int | None) -> Any:
    """Reads strict JSON into a value that can be stored. Raises `ValueError` with the cause."""
    try:
        return storable_json(
            json.loads(source, parse_float=_finite, parse_constant=_finite), depth or math.inf
        )
    except RecursionError:
        raise ValueError(f"it is nested more than {depth or 'some hundred'} levels deep") from None
