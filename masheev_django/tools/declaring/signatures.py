"""Reads a tool's description and parameters from a typed function. Needs no Django settings."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_type_hints

from django.core.exceptions import ImproperlyConfigured
from pydantic import Field, PydanticUserError
from pydantic.fields import FieldInfo

from ..context import ToolContext
from ..schemas.parameters import Parameters, record_type
from ..schemas.subschemas import SchemaError
from .docstrings import read_docstring


@dataclass(frozen=True, slots=True)
class Signature:
    """What a function's hints and docstring say about it as a tool."""

    description: str
    summary: str  # the description without sections such as "Returns:"
    parameters: Parameters  # `.schema`, and `.parse(arguments)`, which gives the keyword arguments
    hints: dict[str, Any]
    context_name: str | None  # the parameter that takes the `ToolContext`


def read_signature(function: Callable[..., Any]) -> Signature:
    """Raises `ImproperlyConfigured`, saying what to change, if the function cannot be a tool."""
    what = f"The tool {getattr(function, '__qualname__', function)}()"
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ImproperlyConfigured(f"{what} yields. Return its result, and report with ctx.progress().")
    hints, fields, context_name = {}, {}, None
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ImproperlyConfigured(f"{what} must take each argument by name: no *args, **kwargs or /.")
        hint = ToolContext if name == "ctx" else _hint(function, parameter, what)
        if ToolContext in (hint, *get_args(hint)):
            context_name = name
        else:
            hints[name], fields[name] = hint, _field(hint, parameter.default)
    try:
        parameters = Parameters(record_type(fields))
    except SchemaError as error:
        raise ImproperlyConfigured(f"{what} has a parameter whose type {error}.") from None
    except PydanticUserError as error:
        raise ImproperlyConfigured(
            f"{what} has a parameter that JSON cannot carry. Use plain types or pydantic models, and take "
            f"an id in place of a database object. {error.message.partition('. ')[0]}."
        ) from error
    docstring = read_docstring(inspect.getdoc(function) or "", {*hints, context_name or "ctx"})
    docstring.describe_parameters(parameters.schema)
    return Signature(docstring.description, docstring.summary, parameters, hints, context_name)


def _hint(function: Callable[..., Any], parameter: inspect.Parameter, what: str) -> Any:
    if parameter.annotation is parameter.empty:
        raise ImproperlyConfigured(f"{what} needs a type hint on {parameter.name!r}.")
    # One at a time, because the other hints may name things that are imported only for type checkers.
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        return get_type_hints(holder, namespace, include_extras=True)["hint"]
    except NameError as error:
        raise ImproperlyConfigured(
            f"{what} has a hint on {parameter.name!r} that must be importable at run time: {error}."
        ) from error


def _field(hint: Any, default: Any) -> Any:
    if default is inspect.Parameter.empty:
        return hint
    return Annotated[hint, default if isinstance(default, FieldInfo) else Field(default=default)]
