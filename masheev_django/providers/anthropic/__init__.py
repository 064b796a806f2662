"""Anthropic's Messages API."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from pydantic_core import to_json

from ...conf import ModelConfig
from ..base import ModelRequest, Reply
from ..checked import missing_extra
from ..hosted import HostedOptions, HostedProvider
from .messages import Block, messages
from .reader import EventReader

_MAX_TOKENS_WITHOUT_A_LIMIT = 16_384  # the API demands a number
_NO_PARAMETERS = {"type": "object", "properties": {}}


class AnthropicOptions(HostedOptions):
    cache: bool = True


class AnthropicProvider(HostedProvider):
    vendor = "anthropic"
    vendor_url = "https://api.anthropic.com"
    options_class = AnthropicOptions

    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        return missing_extra("anthropic", "anthropic") + super().problems(config)

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.sdk = import_module("anthropic")
        self._cache = AnthropicOptions.model_validate(config.options).cache

    def body(self, request: ModelRequest) -> dict[str, Any]:
        tools = _tools(request)
        system = [{"type": "text", "text": request.instructions}] if request.instructions.strip() else []
        sent = messages(request.history, self.data_key)
        if self._cache:
            # Four marks are allowed. The third is where the previous call wrote, which a wide batch of
            # results would push past the API's own search of twenty blocks.
            asked = [message["content"] for message in sent[-3:] if message["role"] == "user"]
            for blocks in filter(None, (tools, system, *asked)):
                blocks[-1]["cache_control"] = {"type": "ephemeral"}
        return {
            "model": self.config.model,
            "stream": True,
            "max_tokens": request.max_output_tokens or _MAX_TOKENS_WITHOUT_A_LIMIT,
            "tools": tools or None,
            "tool_choice": {"type": "none"} if tools and not request.tools else None,
            "system": system or None,
            "output_config": self._output_config(request.response_schema),
            "messages": sent,
        }

    def vendor_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, "anthropic-version": "2026-10-21"}

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        return await self.post("/v1/messages", self.body(request), EventReader(self.data_key), on_text)

    def _output_config(self, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        """A schema that the API cannot express is left to the instructions."""
        if not schema:
            return None
        try:
            strict = self.sdk.transform_schema(schema)
        except (ValueError, TypeError, AssertionError):
            return None
        # The API would force a free-form object to be empty, and refuses references that recur.
        if any(mark in to_json(strict) for mark in (b'"properties":{}', b'"$ref"')):
            return None
        return {"format": {"type": "json_schema", "schema": strict}}


def _tools(request: ModelRequest) -> list[Block]:
    if request.tools:
        return [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": _NO_PARAMETERS | tool.parameters,
            }
            for tool in request.tools
        ]
    # A history with calls is refused unless some tool is defined.
    if any(entry.calls for entry in request.history):
        return [{"name": "none", "description": "No tool is available.", "input_schema": _NO_PARAMETERS}]
    return []
