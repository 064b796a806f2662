"""Anthropic's Messages API."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...conf import ModelConfig
from ..base import ModelRequest, Reply
from ..hosted import HostedOptions, HostedProvider
from ..schemas import enforced_schema, tool_schema
from .caching import mark_for_caching
from .messages import declared_tools, messages
from .reader import EventReader
from .thinking import BINDING_BETA, can_drop_stale, dropping_stale, learning_whether_it_binds, may_think

_MAX_TOKENS_WITHOUT_A_LIMIT = 16_384  # the API demands a number


class AnthropicOptions(HostedOptions):
    cache: bool = True


class AnthropicProvider(HostedProvider):
    vendor = "anthropic"
    vendor_url = "https://api.anthropic.com"
    options_class = AnthropicOptions
    combined_fields = ("tools", "output_config")

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self._cache = AnthropicOptions.model_validate(config.options).cache

    def vendor_headers(self, key: str) -> dict[str, str]:
        return {"authorization": key and f"Bearer {key}", "anthropic-version": "2026-10-21"}

    def with_site_fields(self, body: dict[str, Any]) -> dict[str, Any]:
        return super().with_site_fields(body) | {"thinking": body["thinking"]}  # made from the site's

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        return await learning_whether_it_binds(self.config, partial(self._send, request, on_text))

    async def _send(self, request: ModelRequest, on_text: Callable[[str], None], binds: bool) -> Reply:
        body = self._body(request, binds)
        betas = [beta.strip() for beta in self.headers.get("anthropic-beta", "").split(",") if beta]
        if "block_binding" in (body["thinking"] or ()) and BINDING_BETA not in betas:
            betas.append(BINDING_BETA)
        headers = {"anthropic-beta": ",".join(betas)} if betas else {}
        return await self.post("/v1/messages", body, EventReader(self.data_key), on_text, headers)

    def _body(self, request: ModelRequest, binds: bool) -> dict[str, Any]:
        thinking, replay = self._extra_body.get("thinking") or {}, not request.plain
        if binds and replay:
            replay = can_drop_stale(thinking)
            thinking = dropping_stale(thinking) if replay else thinking
        tools = [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": tool_schema(tool.parameters, plain=request.plain),
            }
            for tool in declared_tools(request)
        ]
        system = [{"type": "text", "text": request.instructions}] if request.instructions.strip() else []
        sent = messages(request.history, self.data_key if replay else None)
        if self._cache and not request.plain:
            mark_for_caching(tools, system, sent)
        schema = (
            None if request.plain else request.response_schema and enforced_schema(request.response_schema)
        )
        return {
            "model": self.config.model,
            "stream": True,
            "max_tokens": request.max_output_tokens or _MAX_TOKENS_WITHOUT_A_LIMIT,
            "thinking": thinking if thinking and may_think(thinking, sent) else None,
            "tools": tools or None,
            "tool_choice": {"type": "none"} if tools and not request.tools else None,
            "system": system or None,
            "output_config": {"format": {"type": "json_schema", "schema": schema}} if schema else None,
            "messages": sent,
        }
