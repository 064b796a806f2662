"""Parses the tools that a page or a program declares and runs itself."""

from typing import Any

from ...conf import exceeds, limits
from ...errors import BadInput
from ...text import storable
from ..base import Approver, BaseTool
from ..context import ToolContext
from ..schemas.client_schemas import check_schema, parse_arguments
from ..schemas.subschemas import Schema
from ..time_zones import argument_zone
from .options import is_duration, name_problem
from .registry import registry

LONGEST_TIMEOUT = 3600  # seconds


class ClientTool(BaseTool):
    """A tool that a page or a program runs."""

    runs_on_client = True

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Schema,
        needs_approval: bool = False,
        timeout: float | None = None,
        read_only: bool = False,
    ) -> None:
        self.name, self.needs_approval = name, needs_approval
        self.timeout, self.read_only = timeout, read_only
        self._description, self._parameters = description, parameters

    @property
    def description(self) -> str:
        return self._description

    @property
    def parameters(self) -> Schema:
        return self._parameters

    def approver(self, ctx: ToolContext, parsed: dict[str, Any]) -> Approver | None:
        return "visitor" if self.needs_approval else None

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return parse_arguments(self.parameters, arguments, argument_zone())

    def shown_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self.parse(arguments)


def parse_client_tools(definitions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Checks a client's tools, and returns the fields of a `ClientTool` for each. Raises `BadInput`."""
    if exceeds(len(definitions), most := limits().client_tools):
        raise BadInput("too_many_tools", f"A session may have {most} client tools, not {len(definitions)}.")
    tools: dict[str, dict[str, Any]] = {}
    for definition in definitions:
        tool = _parse(definition)
        if tools.setdefault(tool["name"].lower(), tool) is not tool:
            raise _invalid_tool(tool["name"], "it is declared twice")
    return list(tools.values())


def _parse(definition: Any) -> dict[str, Any]:
    if not isinstance(definition, dict):
        raise _invalid_tool(definition, "a tool is an object with a name, a description and parameters")
    function = definition.get("function", {})
    if definition.get("type", "function") != "function" or not isinstance(function, dict):
        raise _invalid_tool(definition.get("name"), 'write it as {type: "function", function: {name, ...}}')
    fields = {
        key: value for part in (definition, function) for key, value in part.items() if value is not None
    }
    name: Any = fields.get("name")
    if problem := name_problem(name):
        raise _invalid_tool(name, problem)
    if registry.clash(name):
        raise _invalid_tool(name, "a server tool has that name")

    description = fields.get("description", "")
    if not isinstance(description, str):
        raise _invalid_tool(name, "description must be text")
    if exceeds(len(description), most := limits().description_chars):
        raise _invalid_tool(name, f"description may have at most {most} characters")
    # Either spelling, at either level: an approval that was asked for must never be dropped.
    flags = [part.get(key) for part in (definition, function) for key in ("needsApproval", "needs_approval")]
    if not all(flag is None or isinstance(flag, bool) for flag in flags):
        raise _invalid_tool(name, "needsApproval must be true or false")
    read_only = fields.get("readOnly", fields.get("read_only", False))
    if not isinstance(read_only, bool):
        raise _invalid_tool(name, "readOnly must be true or false")
    timeout = fields.get("timeout")
    if timeout is not None and (not is_duration(timeout) or timeout > LONGEST_TIMEOUT * 1000):
        raise _invalid_tool(
            name, f"timeout must be a number of milliseconds, at most {LONGEST_TIMEOUT * 1000}"
        )
    return {
        "name": name,
        "description": storable(description),
        "parameters": _parameters(name, fields.get("parameters", {})),
        "needs_approval": any(flags),
        "timeout": timeout and timeout / 1000,
        "read_only": read_only,
    }


def _parameters(name: str, given: Any) -> Schema:
    schema = {"type": "object", "properties": {}} | check_schema(given, f"The parameter schema of {name!r}")
    if schema["type"] != "object":
        raise _invalid_tool(name, 'parameters must have the type "object"')
    if exceeds(len(schema["properties"]), most := limits().tool_parameters):
        raise _invalid_tool(name, f"it may have at most {most} parameters")
    return schema


def _invalid_tool(name: object, problem: str) -> BadInput:
    return BadInput("invalid_tool", f"Client tool {name!r:.80}: {problem}.")
