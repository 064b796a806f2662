"""Errors whose text is meant for the model."""

from collections.abc import Iterable
from itertools import islice

from ..text import storable

_PROBLEMS_LISTED = 8
_PROBLEM_CHARS = 300


class ToolError(Exception):
    """Fails a call when a tool raises it. Its text reaches the model, which may repeat it."""


class InvalidArguments(ToolError):
    """Reports that a tool did not run, and which arguments to correct."""

    def __init__(self, problems: str) -> None:
        super().__init__(f"Invalid arguments, so the tool did not run. {problems}")


def list_problems(problems: Iterable[tuple[Iterable[object], str]]) -> str:
    """Joins the first few `(path, message)` pairs. Both parts can repeat input, so both are cut short."""
    lines = (
        f"{'.'.join(map(str, path))[:_PROBLEM_CHARS]}: {message[:_PROBLEM_CHARS]}".removeprefix(": ")
        for path, message in islice(problems, _PROBLEMS_LISTED)
    )
    return storable("; ".join(lines))
