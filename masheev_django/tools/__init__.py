"""Declaring tools, checking their arguments and running them. Everything here is synchronous."""

from .base import Tool
from .client import ClientTool, parse_client_tools
from .components import Card
from .context import API_KEY, IN_PROCESS, ToolContext, Visit
from .exceptions import InvalidArguments, ToolError
from .functions import tool
from .names import HANDOFF_TOOL
from .registration import registry
from .results import Result, ToolResult, client_result, failure, model_text
from .running import localised, run_scoped, visitor_scope
from .schemas import check_schema, schema_problems
from .views.declaring import view_tool

__all__ = [
    "API_KEY",
    "HANDOFF_TOOL",
    "IN_PROCESS",
    "Card",
    "ClientTool",
    "InvalidArguments",
    "Result",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "Visit",
    "check_schema",
    "client_result",
    "failure",
    "localised",
    "model_text",
    "parse_client_tools",
    "registry",
    "run_scoped",
    "schema_problems",
    "tool",
    "view_tool",
    "visitor_scope",
]
