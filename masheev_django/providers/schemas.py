"""Tool schemas in forms that services accept. Arguments are still validated against the original."""

from typing import Any


def tool_schema(parameters: dict[str, Any], *, plain: bool = False) -> dict[str, Any]:
    """A tool's parameters as they are sent."""
    return {"type": "object", "properties": {}} | parameters
