"""Any model that pydantic-ai can reach, such as Gemini or Bedrock."""

from collections.abc import Callable
from typing import Any

from ...conf import ModelConfig
from ..base import ModelRequest, ProviderError, Reply
from ..checked import CheckedProvider, Options, missing_extra
from ..failures import blame_tool, loggable, secrets_in
from ..markup import MarkupRemover
from ..stall import unless_stalled

_NOT_SECRET = ("region_name", "location")


class PydanticAIOptions(Options):
    provider: dict[str, Any] = {}  # arguments of pydantic-ai's provider class
    settings: dict[str, Any] = {}  # its ModelSettings


class PydanticAIProvider(CheckedProvider):
    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        problems = missing_extra("pydantic-ai", "pydantic_ai") + PydanticAIOptions.problems(config)
        if ":" not in config.model:
            problems.append("MODEL must be pydantic-ai's name for it, such as 'google:gemini-3.5-flash-lite'")
        return problems

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        from .adapter import Adapter

        options = PydanticAIOptions.model_validate(config.options)
        self._adapter = Adapter(config, options.provider, options.settings)
        self._markup: MarkupRemover = config.learned.setdefault("markup", MarkupRemover())
        headers = options.settings.get("extra_headers", {})
        private = (value for name, value in options.provider.items() if name not in _NOT_SECRET)
        self._secrets = secrets_in(config, *private, *headers.values(), *self._adapter.environment_keys)

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        began = False

        def on_progress() -> None:
            nonlocal began
            began = True
            watch.progressed()

        try:
            async with unless_stalled(self.config.timeout) as watch:
                return await self._markup.run(
                    lambda feed: self._adapter.stream(request, feed, on_progress), on_text
                )
        except ProviderError as error:
            error.began = began
            blame_tool(error, [tool.name for tool in request.tools])
            raise loggable(error, self._secrets) from None

    async def aclose(self) -> None:
        await self._adapter.aclose()
