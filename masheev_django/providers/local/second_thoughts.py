"""The two mistakes of a small model that show without knowing what its tools do."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from ..base import Entry, ModelRequest

_IDENTIFIER = re.compile(r"(^|_)(id|pk)$|[a-z]Id$")


def is_repeat(history: Sequence[Entry], name: str, arguments: dict[str, Any]) -> bool:
    this_turn = takewhile(lambda entry: entry.role == "assistant", reversed(history))
    return any(
        (call.name, call.arguments) == (name, arguments) for entry in this_turn for call in entry.calls
    )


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
