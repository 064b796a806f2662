"""Finds the mistakes of a small model that show without knowing what its tools do. It edits no call."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from ..base import Entry, ModelRequest, PastCall, ToolSpec

_IDENTIFIER = re.compile(r"(^|_)(id|pk)$|[a-z]Id$")
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?")
_SMALL_COUNTS = range(13)  # often only implied, as in "another" or "both"


def calls_this_turn(history: Sequence[Entry]) -> list[PastCall]:
    this_turn = list(takewhile(lambda entry: entry.role == "assistant", reversed(history)))
    return [call for entry in reversed(this_turn) for call in entry.calls]


def is_repeat(history: Sequence[Entry], name: str, arguments: dict[str, Any]) -> bool:
    made = [(call.name, _given(call.arguments)) for call in calls_this_turn(history)]
    return (name, _given(arguments)) in made


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name))


def doubtful(
    request: ModelRequest, tool: ToolSpec, arguments: dict[str, Any], spelled_out: Callable[[], list[float]]
) -> dict[str, Any]:
    """The identifiers and numbers in a call that nobody has mentioned, or that repeat its identifier.

    `spelled_out` gives the numbers that the visitor wrote in words. It is slow, so it is asked last.
    """
    said = [request.instructions, tool.description, str(tool.parameters)]
    for entry in request.history:
        said += [entry.text, *(call.result for call in entry.calls)]
    known = "\n".join(said)
    # A comma may end a number, group its thousands or begin its fraction.
    numbers = {float(n) for comma in (",", "", ".") for n in _NUMBER.findall(known.replace(",", comma))}

    def is_doubtful(name: str, value: Any) -> bool:
        if is_identifier(name) and isinstance(value, int | str):
            return not re.search(rf"(?<!\d){re.escape(str(value))}(?!\d)", known, re.IGNORECASE)
        is_count = tool.parameters.get("properties", {}).get(name, {}).get("type") == "integer"
        return type(value) in (int, float) and not (value in numbers or (is_count and value in _SMALL_COUNTS))

    doubts = {name: value for name, value in arguments.items() if is_doubtful(name, value)}
    in_words = spelled_out() if any(not isinstance(value, str) for value in doubts.values()) else []
    doubts = {name: value for name, value in doubts.items() if value not in in_words}
    # A small model copies an id into the next number, where the id's own mention would vouch for it.
    ids = [value for name, value in arguments.items() if is_identifier(name) and value not in _SMALL_COUNTS]
    copies = {
        name: value for name, value in _given(arguments).items() if value in ids and not is_identifier(name)
    }
    return doubts | copies


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
