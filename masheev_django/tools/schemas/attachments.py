"""Finds the parameters that take a file. Needs no Django settings."""

import json

from ...conf import TAKES_FILE
from .subschemas import Schema


def attachment_parameters(schema: Schema) -> tuple[str, ...]:
    """Names those that take a file, a list of files, or an object with a file in it."""
    properties = schema["properties"].items()
    return tuple(
        name for name, part in properties if f'"{TAKES_FILE}": true' in json.dumps(part, default=str)
    )
