"""OpenAI, and any other server that speaks chat completions."""

from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import urlsplit

from ...conf import ModelConfig
from ..base import ModelRequest, Reply, ToolSpec
from ..hosted import HostedOptions, HostedProvider
from .chat_request import messages
from .chat_reader import ChunkReader

_OPENAI_HOSTS = (".openai.com", ".openai.azure.com", ".cognitiveservices.azure.com")


class OpenAIOptions(HostedOptions):
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    omit_empty_parameters: bool = False


class OpenAIProvider(HostedProvider):
    vendor = "openai"
    vendor_url = "https://api.openai.com/v1"
    options_class = OpenAIOptions

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        options = OpenAIOptions.model_validate(config.options)
        self._is_openai = (urlsplit(self.address(config)).hostname or "").endswith(_OPENAI_HOSTS)
        # OpenAI's reasoning models refuse the older name; many other servers refuse or ignore the newer.
        usual_field = "max_completion_tokens" if self._is_openai else "max_tokens"
        self._max_tokens_field = options.max_tokens_field or usual_field
        self._omit_empty_parameters = options.omit_empty_parameters

    def body(self, request: ModelRequest) -> dict[str, Any]:
        return {
            "model": self.config.model,
            "stream": True,
            "stream_options": {"include_usage": True},
            self._max_tokens_field: request.max_output_tokens,
            "tools": [self._tool(tool) for tool in request.tools] or None,
            "response_format": self._response_format(request),
            "messages": messages(request, self.data_key),
        }

    def vendor_headers(self, key: str) -> dict[str, str]:
        return {
            "authorization": key and f"Bearer {key}",
            "openai-organization": self.variable(self.config, "ORG_ID"),
            "openai-project": self.variable(self.config, "PROJECT_ID"),
        }

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        return await self.post("/chat/completions", self.body(request), ChunkReader(self.data_key), on_text)

    def _tool(self, tool: ToolSpec) -> dict[str, Any]:
        function: dict[str, Any] = {"name": tool.name, "description": tool.description}
        if tool.parameters.get("properties"):
            function["parameters"] = tool.parameters
        elif not self._omit_empty_parameters:
            function["parameters"] = {"type": "object", **tool.parameters, "properties": {}}
        return {"type": "function", "function": function}

    def _response_format(self, request: ModelRequest) -> dict[str, Any] | None:
        schema = request.response_schema
        # Other servers force the format from the first token, which leaves the model no way to call a tool.
        if not schema or schema.get("type") != "object" or (request.tools and not self._is_openai):
            return None
        return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
