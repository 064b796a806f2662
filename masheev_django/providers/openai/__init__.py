"""OpenAI, and any other server that speaks chat completions."""

from typing import Any, Literal
from urllib.parse import urlsplit

from ...conf import ModelConfig
from ..base import ModelRequest, ToolSpec
from ..hosted import HostedOptions, HostedProvider
from .messages import messages
from .reader import ChunkReader

_OPENAI_HOSTS = (".openai.com", ".openai.azure.com", ".cognitiveservices.azure.com")


class OpenAIOptions(HostedOptions):
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    omit_empty_parameters: bool = False


class OpenAIProvider(HostedProvider):
    path = "/chat/completions"
    key_variable = "OPENAI_API_KEY"
    options_class = OpenAIOptions

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, "openai", "AsyncOpenAI")
        options = OpenAIOptions.model_validate(config.options)
        self._is_openai = (urlsplit(str(self._client.base_url)).hostname or "").endswith(_OPENAI_HOSTS)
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

    def reader(self) -> ChunkReader:
        return ChunkReader(self.data_key)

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
