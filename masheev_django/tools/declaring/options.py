"""Validates a tool's name, and the options that every server tool takes."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from django.utils.functional import Promise

from ...conf import HANDOFF_TOOL
from ..base import Approver
from ..context import ToolContext


def name_problem(name: object) -> str | None:
    """Says why a tool cannot have this name, or returns None."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        return "a name starts with a letter and has at most 64 letters, digits and underscores"
    if name.lower() == HANDOFF_TOOL:
        return "that name is reserved"
    return None


if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class Options(TypedDict, total=False):
    """The keyword arguments of `tool` and `view_tool`."""

    name: str
    description: "StrOrPromise"
    public: bool
    permission: str | Sequence[str] | Callable[[ToolContext], Any] | None
    needs_approval: bool | Approver | Callable[..., Any]
    confirm: "StrOrPromise | Callable[..., Any]"
    approval_permission: str
    timeout: float | None
    idempotent: bool
    read_only: bool
    background: bool
    inboxes: str | Sequence[str]


def is_duration(value: Any) -> bool:
    """Tells whether a value is a positive, finite number."""
    return type(value) in (int, float) and 0 < value < math.inf


def _is_permission(value: Any) -> bool:
    return isinstance(value, str) and "." in value


def _is_list(value: Any, of: Callable[[Any], bool]) -> bool:
    return isinstance(value, list | tuple | set | frozenset) and all(map(of, value))


_Rule = tuple[Callable[[Any], bool], str]
_FLAG: _Rule = (lambda value: isinstance(value, bool), "True or False")
_TEXT: _Rule = (lambda value: isinstance(value, str | Promise), "text")
_RULES: dict[str, _Rule] = {
    "name": _TEXT,
    "description": _TEXT,
    "public": _FLAG,
    "permission": (
        lambda value: (
            value is None or callable(value) or _is_permission(value) or _is_list(value, _is_permission)
        ),
        "'app_label.codename', a list of those, or a function of ctx",
    ),
    "needs_approval": (
        lambda value: isinstance(value, bool) or value in ("visitor", "staff") or callable(value),
        "True, False, 'staff', or a function that returns one of those",
    ),
    "confirm": (
        lambda value: isinstance(value, str | Promise) or callable(value),
        "a sentence, or a function that returns one",
    ),
    "approval_permission": (lambda value: value == "" or _is_permission(value), "'app_label.codename'"),
    "timeout": (lambda value: value is None or is_duration(value), "a positive number of seconds"),
    "idempotent": _FLAG,
    "read_only": _FLAG,
    "background": _FLAG,
    "inboxes": (
        lambda value: isinstance(value, str) or _is_list(value, lambda slug: isinstance(slug, str)),
        "a list of inbox slugs, or '*'",
    ),
}


def option_problem(options: Mapping[str, Any]) -> str | None:
    """Says what is wrong with the first invalid option, or returns None."""
    for key, value in options.items():
        if key not in _RULES:
            return f"there is no option {key!r}; the options are {', '.join(_RULES)}"
        is_valid, expected = _RULES[key]
        if not is_valid(value):
            return f"{key} must be {expected}, not {value!r}"
    return None
