"""What chat completions and Responses spell alike."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from ..base import File, ModelRequest, Source, ToolSpec
from ..request_body import InBase64
from ..schemas import enforced_schema, tool_schema
from .dialect import Dialect

AFTER_RESULTS = "OK."  # the assistant's turn, for servers that refuse a user message straight after a result
_LONGEST_CACHE_KEY = 64


def function(tool: ToolSpec, plain: bool, dialect: Dialect) -> dict[str, Any]:
    described: dict[str, Any] = {"name": tool.name, "description": tool.description}
    parameters = tool_schema(tool.parameters, plain=plain)
    if parameters["properties"] or not dialect.omit_empty_parameters:
        described["parameters"] = parameters
    return described


def answer_format(request: ModelRequest, dialect: Dialect) -> dict[str, Any] | None:
    """The schema for the server to enforce. One that it cannot is left to the instructions."""
    if not request.response_schema or request.plain or not dialect.enforces_schema:
        return None
    schema = enforced_schema(request.response_schema)
    if not schema or schema.get("type") != "object":
        return None
    return {"name": "answer", "schema": schema, "strict": _requires_everything(schema)}


def cache_key(request: ModelRequest, dialect: Dialect) -> str | None:
    key = request.cache_key
    if not key or request.plain or not dialect.cache_key:
        return None
    return key if len(key) <= _LONGEST_CACHE_KEY else sha256(key.encode()).hexdigest()


def data_url(file: File) -> InBase64:
    return InBase64(file.data, f"data:{file.media_type};base64,")


def sources(annotations: Iterable[dict[str, Any]]) -> list[Source]:
    """The web pages that are cited, each once."""
    found: dict[str, Source] = {}
    for annotation in annotations:
        citation = annotation.get("url_citation") or annotation
        url = str(citation.get("url"))
        if annotation.get("type") == "url_citation" and url.startswith(("https://", "http://")):
            found.setdefault(url, Source(str(citation.get("title") or url), url))
    return list(found.values())


def _requires_everything(schema: dict[str, Any]) -> bool:
    """OpenAI refuses `strict` for a schema with an optional property."""
    properties = schema.get("properties", {})
    parts = [*properties.values(), *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    return properties.keys() <= set(schema.get("required", ())) and all(map(_requires_everything, parts))
