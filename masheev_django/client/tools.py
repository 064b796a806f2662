"""Tools that a program runs itself."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, overload

from asgiref.sync import async_to_sync

from ..errors import BadInput
from ..tools import ToolError, ToolResult
from ..tools.declaring.signatures import Signature, read_signature
from ..tools.json_values import NotJson, json_size, json_text, to_json_value

logger = logging.getLogger("masheev.client")

Function = Callable[..., Any]

_DESCRIPTION_CHARS = 500  # what a server takes by default


@dataclass(frozen=True, slots=True)
class ProgramTool:
    """A tool that the program runs itself. Calling it calls its function."""

    name: str
    definition: dict[str, Any]  # as the server is told of it
    implementation: Function | None
    parse: Callable[[dict[str, Any]], dict[str, Any]] = dict

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        assert self.implementation
        return self.implementation(*args, **kwargs)

    def run(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Runs it with the model's arguments, and gives `success` with `output` or `error`."""
        try:
            output = self(**self.parse(arguments))
            if inspect.isawaitable(output):
                output = _wait_for(output)
        except Exception as error:
            if not isinstance(error, ToolError):
                logger.exception("The tool %s failed.", self.name)
            return {"success": False, "error": str(error) or type(error).__name__}
        if isinstance(output, ToolResult):
            success = not output.error if output.success is None else output.success
            return {"success": success, "output": output.data, "error": output.error}
        return {"success": True, "output": output}


AnyTool = ProgramTool | Function | Mapping[str, Any]


@overload
def client_tool(function: Function, /, **options: Any) -> ProgramTool: ...
@overload
def client_tool(**options: Any) -> Callable[[Function], ProgramTool]: ...
def client_tool(function: Function | None = None, /, **options: Any) -> Any:
    """Gives a function a `name`, `description`, `needs_approval`, `read_only` or `timeout` in seconds."""
    if function is None:
        return lambda function: _from_function(function, **options)
    return _from_function(function, **options)


def as_program_tool(tool: AnyTool) -> ProgramTool:
    """Converts a function, or a dictionary in either shape, to a `ProgramTool`."""
    if isinstance(tool, ProgramTool):
        return tool
    if isinstance(tool, Mapping):
        definition = {key: value for key, value in tool.items() if key != "implementation"}
        name = tool.get("function", tool).get("name", "")
        return ProgramTool(name, to_json_value(definition), tool.get("implementation"))
    return _from_function(tool)


def _from_function(
    function: Function,
    *,
    name: str | None = None,
    description: str | None = None,
    needs_approval: bool = False,
    read_only: bool = False,
    timeout: float | None = None,
) -> ProgramTool:
    if not (name := name or getattr(function, "__name__", None)):
        raise BadInput("invalid_tool", f"{function!r} has no name. Use client_tool(function, name=...).")
    signature = read_signature(function)
    if signature.context_name:
        raise BadInput("invalid_tool", f"{name}() takes a ToolContext, which only tools on the server get.")
    definition = {
        "name": name,
        "description": description or _description(name, signature),
        "parameters": signature.parameters.schema,
        "needsApproval": needs_approval,
        "readOnly": read_only,
        "timeout": None if timeout is None else timeout * 1000,
    }
    return ProgramTool(name, definition, function, signature.parameters.parse)


def _description(name: str, signature: Signature) -> str:
    """Returns the docstring, without its sections if they would make the server refuse the tool."""
    if len(signature.description) <= _DESCRIPTION_CHARS or signature.summary in ("", signature.description):
        return signature.description
    logger.warning(
        "The docstring of %s() is over %d characters, so its sections are left out. Give description=.",
        name,
        _DESCRIPTION_CHARS,
    )
    return signature.summary


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    """Runs an async tool to its end, from sync code."""

    @async_to_sync
    async def result() -> Any:
        return await awaitable

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # as in a notebook: this thread's loop is held up by the very call that we are in
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(result).result()
    return result()


def sendable_result(answer: Mapping[str, Any], max_bytes: int | None) -> dict[str, Any]:
    """Converts a result to JSON of a size that the server takes. The tool has run, so `success` is kept."""
    output, error = answer.get("output"), answer.get("error")
    if failed := isinstance(output, Mapping) and output.get("success") is False:
        error = error or answer["output"].get("error")
    try:
        output = to_json_value(output)
    except NotJson as problem:
        logger.error("A tool's result is not JSON: %s", problem)
        output = "The tool ran, but its result is not JSON."
    if max_bytes and json_size(output) > max_bytes:
        output = f"The result was too large and was shortened: {json_text(output)[: max_bytes // 8]}"
    return {
        "success": bool(answer.get("success", not error)) and not failed,
        "output": output,
        "error": to_json_value(str(error)[: max_bytes and max_bytes // 8]) if error else None,
    }
