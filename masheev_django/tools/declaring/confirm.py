"""Fills in the `confirm` sentence that an approver reads."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from enum import Enum
from string import Formatter
from typing import Any

from ...text import storable


def named_arguments(template: str) -> set[str]:
    """Returns the arguments that a template uses. Raises `ValueError` if the braces do not match."""
    fields = (field for _, field, _, _ in Formatter().parse(template) if field is not None)
    return {re.split(r"[.\[]", field)[0] for field in fields}


def fill_sentence(template: str, arguments: Mapping[str, Any]) -> str:
    """Fills a template with a call's arguments, on one line."""
    return one_line(_SentenceFormatter().vformat(template, (), arguments))


class _SentenceFormatter(Formatter):
    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Reads a key or a public attribute, as in `{address.city}`; None if it was left out."""
        value: Any = kwargs
        for step in re.findall(r"[^.\[\]]+", field_name):
            if isinstance(value, Mapping):
                value = value.get(step)
            elif isinstance(value, list | tuple) and step.isdecimal():
                value = value[int(step)] if int(step) < len(value) else None
            else:
                value = None if step.startswith("_") else getattr(value, step, None)
        return value, field_name

    def format_field(self, value: Any, format_spec: str) -> str:
        if value is None:
            return "—"
        if isinstance(value, list | tuple | set | frozenset):
            return ", ".join(self.format_field(item, format_spec) for item in value)
        if isinstance(value, Enum):
            value = getattr(value, "label", value.value)
        return format(value, format_spec)


def one_line(text: str) -> str:
    """Replaces line breaks and direction controls, with which a model could disguise a sentence."""
    return storable("".join(" " if _is_control(char) else char for char in text))


def _is_control(char: str) -> bool:
    reorders = "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"
    return reorders or unicodedata.category(char) in ("Cc", "Zl", "Zp")
