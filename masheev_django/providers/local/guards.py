"""The mistakes of a small model that show without knowing what its tools do."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from ..base import Entry, ModelRequest, ToolSpec

_IDENTIFIER = re.compile(r"(^|_)(id|pk)$|[a-z]Id$")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_LARGEST_OFTEN_SPELLED_OUT = 12
_SMALL_NUMBER_WORD = re.compile(r"\b(two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)\b", re.I)
_LARGE_NUMBER_WORD = re.compile(
    r"\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty|dozen|hundred|thousand", re.I
)


def is_repeat(history: Sequence[Entry], name: str, arguments: dict[str, Any]) -> bool:
    this_turn = takewhile(lambda entry: entry.role == "assistant", reversed(history))
    return any(
        (call.name, call.arguments) == (name, arguments) for entry in this_turn for call in entry.calls
    )


def without_invented_numbers(
    history: Sequence[Entry], tool: ToolSpec, arguments: dict[str, Any]
) -> dict[str, Any]:
    """Leaves out an optional number that nobody has mentioned. A small model likes to fill in a round one."""
    said = "\n".join(text for entry in history for text in (entry.text, *(c.result for c in entry.calls)))
    asked = "\n".join(entry.text for entry in history if entry.role == "user")
    if _LARGE_NUMBER_WORD.search(asked):
        return arguments
    mentioned = {
        float(digits) for comma in (",", "", ".") for digits in _NUMBER.findall(said.replace(",", comma))
    }

    def is_invented(name: str, value: Any) -> bool:
        is_count = tool.parameters.get("properties", {}).get(name, {}).get("type") == "integer"
        if type(value) not in (int, float) or value in mentioned:
            return False
        return not (value <= _LARGEST_OFTEN_SPELLED_OUT and (is_count or _SMALL_NUMBER_WORD.search(asked)))

    required = tool.parameters.get("required", ())
    return {
        name: value for name, value in arguments.items() if name in required or not is_invented(name, value)
    }


def invented_id(request: ModelRequest, arguments: dict[str, Any]) -> str | None:
    """The name of an identifier whose value nobody has mentioned."""
    said = [request.instructions, *(f"{tool.description} {tool.parameters}" for tool in request.tools)]
    for entry in request.history:
        said += [entry.text, *(call.result for call in entry.calls)]
    known = "\n".join(said)
    for name, value in arguments.items():
        whole = rf"(?<![0-9]){re.escape(str(value))}(?![0-9])"
        if _IDENTIFIER.search(name) and isinstance(value, int | str) and not re.search(whole, known, re.I):
            return name
    return None
