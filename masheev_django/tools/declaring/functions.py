"""The `tool` decorator, which makes a tool of a typed function."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from types import FrameType
from typing import Any, TypeVar, Unpack, overload

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.core.exceptions import ImproperlyConfigured

from ..context import ToolContext
from ..results.conversion import Result, server_result
from ..running.atomic import atomic_as_a_view
from ..schemas.subschemas import Schema
from ..time_zones import argument_zone
from .options import Options
from .registry import registry
from .server import Tool, call_sync
from .signatures import read_signature
from .source_code import SourceCode

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /, **options: Unpack[Options]) -> F: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Offers a function to the assistant. The function itself is returned unchanged."""

    def declare(function: F) -> F:
        if not callable(function):
            raise ImproperlyConfigured(f"@tool takes options by keyword, as in @tool(name={function!r}).")
        registry.add(FunctionTool(function, options, _caller()))
        return function

    return declare if function is None else declare(function)


def _caller() -> FrameType | None:
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    return frame


class FunctionTool(Tool):
    """A tool that calls a Python function."""

    kind = "function"

    def __init__(
        self, function: Callable[..., Any], options: Options, declared_in: FrameType | None = None
    ) -> None:
        name = getattr(function, "__name__", type(function).__name__)
        super().__init__(f"{function.__module__}.{name}", name, options)
        self.function = function
        self._code = SourceCode(function, declared_in)
        self.is_async = any(map(iscoroutinefunction, (function, type(function).__call__)))
        self._signature = read_signature(function)
        self.attachment_parameters = self._signature.parameters.attachment_parameters
        self._description = options.get("description", self._signature.description)
        self.computes_listing = self.checks_permission or not isinstance(self._description, str)
        if isinstance(self._description, str) and not self._description.strip():
            raise self.misdeclared("give it a docstring or description=, which the model chooses it by")
        self._check_against(self._signature.hints, "group some of them in a pydantic model")

    @property
    def description(self) -> str:
        return str(self._description)

    @property
    def parameters(self) -> Schema:
        return self._signature.parameters.schema

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        parsed: dict[str, Any] = self._signature.parameters.parse(arguments, argument_zone())
        return parsed

    def shown_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._signature.parameters.shown(arguments, argument_zone())

    def definition(self) -> tuple[Any, ...]:
        return *super().definition(), self._sentence_template, self._code.outline

    def problems(self) -> list[str]:
        try:
            self._check_sentence(self._signature.hints)
        except ImproperlyConfigured as error:
            return [str(error)]
        return []

    def run(self, ctx: ToolContext, parsed: dict[str, Any]) -> Result:
        with nullcontext() if self.is_async else atomic_as_a_view(self.function):
            return super().run(ctx, parsed)

    async def arun(self, ctx: ToolContext, parsed: dict[str, Any]) -> Result:
        value = await self.function(**self._with_context(ctx, parsed))
        return await sync_to_async(server_result)(value)  # which may read a queryset

    def _call(self, ctx: ToolContext, parsed: dict[str, Any]) -> Any:
        return call_sync(self.function, **self._with_context(ctx, parsed))

    def _with_context(self, ctx: ToolContext, parsed: dict[str, Any]) -> dict[str, Any]:
        return parsed | {self._signature.context_name: ctx} if self._signature.context_name else parsed
