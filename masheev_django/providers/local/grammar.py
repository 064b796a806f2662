"""Lark grammars that leave a small model no way to write a malformed answer.

Each ends where a token ends: forbid the model its usual `}}`, and it pads the last value instead.
"""

import json
from collections.abc import Sequence
from typing import Any

from ..base import ToolSpec
from .prompt import ARGUMENTS_OPEN, REPLY_OPENS

_PROSE = r"/[^<{\s](.|\n)*/"  # words, rather than an imitation of the calls in the prompt
_TEXT = {"type": "string", "minLength": 1}
_COMPACT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def plain_reply(schema: dict[str, Any] | None) -> str:
    return f"start: {_PROSE}" if schema is None else f'start: answer "\\n"?\nanswer: {_json(schema)}'


def call_or_reply(tools: Sequence[ToolSpec], schema: dict[str, Any] | None) -> str:
    """What may follow the opening quote of a tool's name."""
    choices = [f'{json.dumps(REPLY_OPENS)} answer "}}"']
    rules = [f"answer: {_json(_TEXT if schema is None else schema)}"]
    for number, tool in enumerate(tools):
        choices.append(f"{json.dumps(tool.name + ARGUMENTS_OPEN)} arguments{number}")
        rules.append(f"arguments{number}: {_json(_arguments(tool.parameters))}")
    return "\n".join([rf"start: ({' | '.join(choices)}) /}}\n?/", *rules])


def _arguments(parameters: dict[str, Any]) -> dict[str, Any]:
    """Optional arguments may be null: once it has written the name, a model would invent a value."""
    required = parameters.get("required", ())
    properties = {
        name: schema if name in required else {"anyOf": [schema, {"type": "null"}]}
        for name, schema in parameters.get("properties", {}).items()
    }
    return {"additionalProperties": False, **parameters, "type": "object", "properties": properties}


def _json(schema: dict[str, Any]) -> str:
    return f"%json {json.dumps(schema | {'x-guidance': _COMPACT})}"
