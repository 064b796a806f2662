"""Calls through pydantic-ai's direct API."""

import os
from collections.abc import Callable
from functools import partial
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
from ..anthropic.messages import declared_tools
from ..anthropic.thinking import BINDING_BETA, can_drop_stale, dropping_stale, learning_whether_it_binds
from ..base import Failure, ModelRequest, ProviderError, Reply
from ..failures import status_failure
from ..schemas import tool_schema
from .messages import messages, reply

_BEDROCK_FIELDS = "bedrock_additional_model_requests_fields"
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
        except Exception as error:  # each vendor's SDK has errors of its own for settings
            raise ImproperlyConfigured(f"pydantic-ai cannot use MODEL {config.model!r}: {error}") from None
        if type(model := self._model) is OpenAIChatModel:
            # Otherwise a stream that was cut passes for a whole answer.
            strict = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
            self._model = OpenAIChatModel(
                model.model_name, provider=cast(Any, model.provider), profile=strict
            )
        if self._model.system == "bedrock":
            # botocore would try five times within each of the engine's attempts.
            cast(Any, self._model).client.meta.events.register_first("needs-retry.bedrock-runtime", _no_retry)
        ours = {"max_retries": 0, "cache": True}
        self._defaults = {name: ours[name] for name in ours.keys() - self._model.unsupported_settings}
        self._config, self._settings = config, settings
        variables = getattr(self._model.provider, "credential_env_vars", ())
        self.environment_keys = [os.environ.get(name) for name in variables]
        self._data_key = f"pydantic-ai:{config.model}"
        self._is_claude = self._model.canonical_system == "anthropic"

    async def stream(
        self, request: ModelRequest, on_text: Callable[[str], None], on_progress: Callable[[], None]
    ) -> Reply:
        send = partial(self._send, request, on_text, on_progress)
        if self._model.system != "bedrock":  # on Anthropic's own API, pydantic-ai sees to stale thinking
            return await send(False)
        return await learning_whether_it_binds(self._config, send)

    async def _send(
        self,
        request: ModelRequest,
        on_text: Callable[[str], None],
        on_progress: Callable[[], None],
        binds: bool,
    ) -> Reply:
        needs_a_tool = self._model.system in ("bedrock", "anthropic")
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool_schema(tool.parameters, plain=request.plain),
                strict=False if request.plain else None,
            )
            for tool in (declared_tools(request) if needs_a_tool else request.tools)
        ]
        settings = self._settings_for(request, binds)
        if tools and not request.tools:
            settings["tool_choice"] = "none"
        cache_point = settings.get("cache") is True and self._is_claude
        try:
            async with model_request_stream(
                self._model,
                messages(request, self._data_key, cache_point=cache_point),
                model_settings=cast(ModelSettings, settings),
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
        if response.finish_reason == "error":
            reason = (response.provider_details or {}).get("finish_reason")
            kind: Failure = "rejected" if reason == "MISSING_THOUGHT_SIGNATURE" else "unavailable"
            raise ProviderError(kind, f"the model stopped with {reason}")
        if response.state != "complete":
            raise ProviderError("unavailable", "the stream ended before the answer did")
        return reply(response, self._data_key)

    async def aclose(self) -> None:
        async with self._model:  # leaving closes the client that it made
            pass

    def _settings_for(self, request: ModelRequest, binds: bool) -> dict[str, Any]:
        limit = {"max_tokens": request.max_output_tokens} if request.max_output_tokens else {}
        settings: dict[str, Any] = self._defaults | limit | self._settings
        fields = settings.get(_BEDROCK_FIELDS) or {}
        if request.plain:
            settings["cache"] = False
            if self._is_claude and request.history[-1].calls:
                # With a thinking budget, Claude refuses a tool loop whose thinking was left out.
                for name in ("thinking", "anthropic_thinking"):
                    settings.pop(name, None)
                settings[_BEDROCK_FIELDS] = {name: fields[name] for name in fields.keys() - {"thinking"}}
            return settings
        if binds and can_drop_stale(thinking := fields.get("thinking", {})):
            betas = [*fields.get("anthropic_beta", ()), BINDING_BETA]
            settings[_BEDROCK_FIELDS] = fields | {
                "thinking": dropping_stale(thinking),
                "anthropic_beta": betas,
            }
        return settings


def _no_retry(**details: Any) -> bool:
    return False


def _failure(error: Exception) -> ProviderError:
    if isinstance(error, exceptions.ModelHTTPError):
        body = error.body
        if isinstance(body, dict):  # botocore adds every header of the response
            body = {name: value for name, value in body.items() if name != "ResponseMetadata"}
        failure = status_failure(error.status_code, body, error.headers)
        if failure.kind == "unavailable" and error.status_code == 400:  # a call that the model garbled
            return failure
    else:
        name = type(error).__name__  # botocore's and google-auth's classes may not be installed
        failure = ProviderError("credentials" if "Credentials" in name else "unavailable", f"{name}: {error}")
    if failure.kind not in ("credentials", "too_long", "filtered"):
        failure.kind = next(
            (kind for known, kind in _KINDS.items() if isinstance(error, known)), failure.kind
        )
    return failure
