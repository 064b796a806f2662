"""Declares tools, checks their arguments, runs them and converts their results."""

from ..conf import HANDOFF_TOOL
from .base import BaseTool
from .context import API_KEY, IN_PROCESS, ToolContext, Visit
from .cookie_jar import (
    PLACE_SUFFIX,
    RECEIPT_COOKIE,
    Cookie,
    Delivery,
    Jar,
    Owner,
    WorkingJar,
    is_shared_with_views,
)
from .declaring.client import ClientTool, parse_client_tools
from .declaring.functions import tool
from .declaring.registry import registry
from .declaring.server import Tool, call_sync
from .exceptions import InvalidArguments, ToolError
from .fingerprints import fingerprint
from .results.cards import Card
from .results.conversion import Result, ToolResult, client_result, failure, model_text
from .running.scope import arun_scoped, localised, run_scoped, visitor_scope
from .schemas.client_schemas import check_schema, schema_problems
from .views.declaring import view_tool

__all__ = [
    "API_KEY",
    "HANDOFF_TOOL",
    "IN_PROCESS",
    "PLACE_SUFFIX",
    "RECEIPT_COOKIE",
    "BaseTool",
    "Card",
    "ClientTool",
    "Cookie",
    "Delivery",
    "InvalidArguments",
    "Jar",
    "Owner",
    "Result",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "Visit",
    "WorkingJar",
    "arun_scoped",
    "call_sync",
    "check_schema",
    "client_result",
    "failure",
    "fingerprint",
    "is_shared_with_views",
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
