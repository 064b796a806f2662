"""Lark grammars that leave a small model no way to write a malformed answer.

Each ends where a token ends: forbid the model its usual `}}`, and it pads the last value instead.
"""

import json
from collections.abc import Sequence
from typing import Any

from ..base import ToolSpec
from .prompt import ARGUMENTS_OPEN, REPLY, REPLY_OPENS

NUMBER_LIST = r"start: /\[(-?(0|[1-9][0-9]*)(\.[0-9]+)?(, -?(0|[1-9][0-9]*)(\.[0-9]+)?)*)?\]/"
ONE_LINE = r"start: /[^\n<]+/"
THOUGHT = r"start: /[^\n<]+\n/"

# What a visitor reads cannot hold the prompt's tags or an imitation of its calls, bare or escaped for JSON.
_NO_MARKUP = r'~/(?s:.*)(<\||<(\\?\/)?(think|tool)|\{\s*\\?"name|' + REPLY + ")(?s:.*)/"
_PROSE = rf"/[^<{{\s](?s:.*)/ & {_NO_MARKUP}"
_QUOTED_PROSE = rf'/"([^"\\\x00-\x1f]|\\["\\\/nt]|\\u[0-9a-fA-F]{{4}})+"/ & {_NO_MARKUP}'
_NO_CITATION = r"~/(?s:.*)[\[【][0-9](?s:.*)/"  # for a model that has not been shown the passages
_COMPACT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def plain_reply(schema: dict[str, Any] | None, *, may_cite: bool = True) -> str:
    if schema is None:
        return f"start: PROSE\n{_prose(_PROSE, may_cite)}"
    return f'start: answer "\\n"?\nanswer: {_json(schema)}'


def call_or_reply(
    tools: Sequence[ToolSpec], schema: dict[str, Any] | None, *, may_speak: bool = True, may_cite: bool = True
) -> str:
    """What may follow the opening quote of a tool's name. Without `may_speak`, a reply ends at its name."""
    choices = [f'{json.dumps(REPLY_OPENS)} answer "}}" END' if may_speak else json.dumps(REPLY)]
    rules = [
        f"answer: PROSE\n{_prose(_QUOTED_PROSE, may_cite)}" if schema is None else f"answer: {_json(schema)}"
    ]
    for number, tool in enumerate(tools):
        choices.append(f"{json.dumps(tool.name + ARGUMENTS_OPEN)} arguments{number} END")
        rules.append(f"arguments{number}: {_json(_arguments(tool.parameters))}")
    return "\n".join([f"start: {' | '.join(choices)}", r"END: /}\n?/", *rules])


def _prose(text: str, may_cite: bool) -> str:
    return f"PROSE: {text}" if may_cite else f"PROSE: {text} & {_NO_CITATION}"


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
