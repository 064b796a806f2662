"""Parses the tools that a page or a program declares and runs itself."""

import logging
from typing import Any

from ...conf import exceeds, limits
from ...errors import BadInput, MasheevError
from ...text import storable
from ..base import Approver, BaseTool
from ..context import ToolContext
from ..schemas.client_schemas import check_schema, parse_arguments
from ..schemas.subschemas import Schema
from ..time_zones import argument_zone
from .options import is_duration, name_problem
from .registry import registry

logger = logging.getLogger("masheev.tools")

_MOST_WEBMCP_TOOLS = 50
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
        webmcp: str = "",
    ) -> None:
        """`webmcp` is "reads" or "writes" for a tool that came through WebMCP, by its own account."""
        self.webmcp = webmcp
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
    webmcp = [each for each in definitions if _is_webmcp(each)]
    definitions = [each for each in definitions if not _is_webmcp(each)]
    if exceeds(len(definitions), most := limits().client_tools):
        raise BadInput("too_many_tools", f"A session may have {most} client tools, not {len(definitions)}.")
    tools: dict[str, dict[str, Any]] = {}
    for definition in definitions:
        tool = _parse(definition)
        if tools.setdefault(tool["name"].lower(), tool) is not tool:
            raise _invalid_tool(tool["name"], "it is declared twice")
    # These were written for any agent, so one that breaks our rules must not cost the page its chat.
    for definition in webmcp[:_MOST_WEBMCP_TOOLS]:
        try:
            if exceeds(len(tools) + 1, most):
                raise _invalid_tool(definition.get("name"), f"a session may have {most} client tools")
            tool = _parse_webmcp(definition)
            tools.setdefault(tool["name"].lower(), tool)
        except MasheevError as error:
            logger.info("A WebMCP tool is left out. %s", error)
    return list(tools.values())


def _is_webmcp(definition: Any) -> bool:
    return isinstance(definition, dict) and definition.get("webmcp") is True


def _parse_webmcp(definition: dict[str, Any]) -> dict[str, Any]:
    """Its claim to only read is noted, but counts only once an operator has accepted it."""
    if isinstance(description := definition.get("description"), str):
        definition = definition | {"description": description[: limits().description_chars]}
    tool = _parse(definition)
    claim = "reads" if tool["read_only"] else "writes"
    return tool | {"needs_approval": True, "read_only": False, "webmcp": claim}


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
