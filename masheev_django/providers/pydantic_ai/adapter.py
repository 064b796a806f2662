"""Calls through pydantic-ai's direct API."""

from collections.abc import Callable
from typing import Any, cast

from django.core.exceptions import ImproperlyConfigured
from pydantic_ai import exceptions
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import infer_provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ...conf import ModelConfig
from ..base import Failure, ModelRequest, ProviderError, Reply
from ..failures import status_failure
from .messages import messages, reply

_KINDS: dict[type[Exception], Failure] = {
    exceptions.ModelQuotaExceededError: "credentials",
    exceptions.ModelAuthenticationError: "credentials",
    exceptions.ModelContextWindowExceededError: "too_long",
    exceptions.ModelRateLimitError: "rate_limited",
    exceptions.ModelRequestRejectedError: "rejected",
    exceptions.UserError: "rejected",
}


class Adapter:
    def __init__(self, config: ModelConfig, arguments: dict[str, Any], settings: dict[str, Any]) -> None:
        if config.base_url:
            # Without a key of its own, pydantic-ai would send this server the vendor's from the environment.
            arguments = {"base_url": config.base_url, "api_key": "none"} | arguments
        if config.api_key:
            arguments = arguments | {"api_key": config.api_key}

        def provider(name: str) -> Any:
            return infer_provider_class(name)(**arguments) if arguments else infer_provider(name)

        try:
            self._model = infer_model(config.model, provider)
        except (exceptions.UserError, ImportError, TypeError, ValueError) as error:
            raise ImproperlyConfigured(f"pydantic-ai cannot use MODEL {config.model!r}: {error}") from None
        if type(model := self._model) is OpenAIChatModel:
            # Otherwise a stream that was cut passes for a whole answer.
            strict = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
            self._model = OpenAIChatModel(
                model.model_name, provider=cast(Any, model.provider), profile=strict
            )
        self._settings = {"max_retries": 0, "cache": True} | settings
        self._data_key = f"pydantic-ai:{config.model}"

    async def stream(
        self, request: ModelRequest, on_text: Callable[[str], None], on_progress: Callable[[], None]
    ) -> Reply:
        limit = {"max_tokens": request.max_output_tokens} if request.max_output_tokens else {}
        tools = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters
            )
            for tool in request.tools
        ]
        try:
            async with model_request_stream(
                self._model,
                messages(request, self._data_key),
                model_settings=cast(ModelSettings, limit | self._settings),
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            ) as stream:
                async for event in stream:
                    on_progress()
                    match event:
                        case (
                            PartStartEvent(part=TextPart(content=text))
                            | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                        ) if text:
                            on_text(text)
                response = stream.get()
        except exceptions.ContentFilterError:
            return Reply(finish="filtered")
        except Exception as error:  # each vendor's SDK lets errors of its own through
            raise _failure(error) from None
        if response.state != "complete" or response.finish_reason == "error":
            raise ProviderError("unavailable", "the stream ended before the answer did")
        return reply(response, self._data_key)

    async def aclose(self) -> None:
        async with self._model:  # leaving closes the client that it made
            pass


def _failure(error: Exception) -> ProviderError:
    if isinstance(error, exceptions.ModelHTTPError):
        failure = status_failure(error.status_code, error.body, error.headers)
    else:
        failure = ProviderError("unavailable", f"{type(error).__name__}: {error}")
    if failure.kind not in ("credentials", "too_long"):
        failure.kind = next(
            (kind for known, kind in _KINDS.items() if isinstance(error, known)), failure.kind
        )
    return failure
