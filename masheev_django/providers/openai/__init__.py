"""OpenAI, and any other server that speaks its Responses API or chat completions."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...conf import ModelConfig
from ..base import ModelRequest, ProviderError, Reply
from ..hosted import HostedOptions, HostedProvider, Reader
from .chat_reader import ChunkReader
from .chat_request import chat_body
from .dialect import Adjustment, Api, Dialect, TokenField, adjustments_for, dialect_at
from .responses_reader import ResponsesReader
from .responses_request import chat_only_fields, responses_body

logger = logging.getLogger("masheev.model")


class OpenAIOptions(HostedOptions):
    api: Api | None = None
    max_tokens_field: TokenField | None = None
    omit_empty_parameters: bool | None = None


class OpenAIProvider(HostedProvider):
    vendor = "openai"
    vendor_url = "https://api.openai.com/v1"
    options_class = OpenAIOptions
    combined_fields = ("tools", "include", "text")

    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        if problems := super().problems(config):
            return problems
        options = OpenAIOptions.model_validate(config.options)
        api = options.api or dialect_at(cls.address(config)).api
        return chat_only_fields(options.body) if api == "responses" else []

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        options = OpenAIOptions.model_validate(config.options)
        self._chosen = options.model_dump(exclude=set(HostedOptions.model_fields), exclude_none=True)
        self._usual_dialect = replace(dialect_at(self.address(config)), **self._chosen)
        self._responses_key = f"openai-responses:{config.model}"

    @property
    def _dialect(self) -> Dialect:
        dialect: Dialect = self.config.learned.get("dialect", self._usual_dialect)
        return dialect

    def vendor_headers(self, key: str) -> dict[str, str]:
        return {
            "authorization": key and f"Bearer {key}",
            "openai-organization": self.variable(self.config, "ORG_ID"),
            "openai-project": self.variable(self.config, "PROJECT_ID"),
        }

    def body(self, request: ModelRequest, dialect: Dialect | None = None) -> dict[str, Any]:
        dialect = dialect or self._dialect
        common = {"model": self.config.model, "stream": True}
        if dialect.api == "responses":
            return common | responses_body(request, dialect, self._responses_key)
        return common | chat_body(request, dialect, self.data_key)

    async def stream(self, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
        """Asks again at once if a refusal names a known difference of this server's."""
        dialect = self._dialect
        made: list[Adjustment] = []
        while True:
            reader: Reader
            if dialect.api == "responses":
                path, reader = "/responses", ResponsesReader(self._responses_key)
            else:
                path, reader = "/chat/completions", ChunkReader(self.data_key)
            try:
                reply = await self.post(path, self.body(request, dialect), reader, on_text)
            except ProviderError as error:
                adjustment = None if reader.gave_text else self._adjustment(error, request, dialect, made)
                if adjustment is None:
                    if made:
                        error.args = (f"{error} (sent with {_listed(made)}, as the server had asked)",)
                    raise
                made.append(adjustment)
                dialect = _adjusted(dialect, adjustment)
            else:
                self._remember(made)
                return reply

    def _adjustment(
        self, error: ProviderError, request: ModelRequest, dialect: Dialect, made: list[Adjustment]
    ) -> Adjustment | None:
        settled = {*self._chosen, *(each.field for each in made)}
        for each in adjustments_for(str(error)) if error.kind == "rejected" else ():
            changes_request = self.body(request, _adjusted(dialect, each)) != self.body(request, dialect)
            if each.field not in settled and changes_request:
                return each
        return None

    def _remember(self, made: list[Adjustment]) -> None:
        """Only what led to an answer is kept, since a refusal can quote words that a visitor chose."""
        if new := [each for each in made if getattr(self._dialect, each.field) != each.value]:
            for each in new:
                self.config.learned["dialect"] = _adjusted(self._dialect, each)
            logger.warning(
                "The server of %s asked for %s, and gets that from now on.", self.config.model, _listed(new)
            )


def _adjusted(dialect: Dialect, adjustment: Adjustment) -> Dialect:
    return replace(dialect, **{adjustment.field: adjustment.value})


def _listed(adjustments: list[Adjustment]) -> str:
    return " and ".join(each.description for each in adjustments)
