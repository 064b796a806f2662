"""How one server differs from the others that speak OpenAI's formats, and how its refusals reveal that."""

import re
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

Api = Literal["responses", "chat"]
TokenField = Literal["max_tokens", "max_completion_tokens"]

_OPENAI_HOSTS = (
    *(".openai.com", ".openai.azure.com", ".openai.azure.us", ".openai.azure.cn"),
    *(".services.ai.azure.com", ".cognitiveservices.azure.com", ".api.cognitive.microsoft.com"),
)
_AZURE_CHAT_PATH = re.compile(r"/openai/deployments/|^/models/?$")  # older addresses, with no Responses


@dataclass(frozen=True, slots=True)
class Dialect:
    api: Api = "chat"
    is_openai: bool = False
    max_tokens_field: TokenField = "max_tokens"
    omit_empty_parameters: bool = False
    stream_options: bool = True
    enforces_schema: bool = True
    cache_key: bool = True
    cache_breakpoints: bool = False
    encrypted_reasoning: bool = True
    reasoning_back: Literal["as_given", "always", "never"] = "as_given"
    signed_calls: bool = False
    user_after_tool: bool = True
    text_beside_calls: bool = True
    system_role: bool = True


@dataclass(frozen=True, slots=True)
class Adjustment:
    """A change of dialect, and the words of the refusal that calls for it."""

    refusal: str
    field: str
    value: Any
    description: str


def dialect_at(address: str) -> Dialect:
    """What an address says of its server."""
    url = urlsplit(address)
    if not (url.hostname or "").endswith(_OPENAI_HOSTS):
        return Dialect()
    return Dialect(
        api="chat" if _AZURE_CHAT_PATH.search(url.path) else "responses",
        is_openai=True,
        max_tokens_field="max_completion_tokens",
        cache_breakpoints=True,
    )


def _unknown(field: str) -> str:
    words = r"(extra_forbidden|not permitted|(un|not )supported|unrecogni[sz]ed|unknown (name|param|field))"
    return rf"{words}.{{0,80}}\b{field}\b|\b{field}\b.{{0,80}}{words}"


_ADJUSTMENTS = (
    Adjustment(
        r"use (the )?/?v1/responses|only supported in v1/responses|chatCompletion operation does not work",
        "api",
        "responses",
        "the Responses API",
    ),
    Adjustment(
        r"not supported (with|in|by) the Responses API|responses operation does not work|Model not supported",
        "api",
        "chat",
        "chat completions",
    ),
    Adjustment(
        r"use .max_completion_tokens", "max_tokens_field", "max_completion_tokens", "max_completion_tokens"
    ),
    Adjustment(_unknown("max_completion_tokens"), "max_tokens_field", "max_tokens", "max_tokens"),
    Adjustment(_unknown("stream_options"), "stream_options", False, "no stream_options"),
    Adjustment(_unknown("prompt_cache_key"), "cache_key", False, "no prompt_cache_key"),
    Adjustment(r"prompt_cache_breakpoint", "cache_breakpoints", False, "no cache breakpoints"),
    Adjustment(r"Encrypted content is not supported", "encrypted_reasoning", False, "no encrypted reasoning"),
    Adjustment(
        r"response_format type is unavailable|json_schema\W+ is not supported"
        r"|does not support (response format|JSON schema)",
        "enforces_schema",
        False,
        "no enforced response schema",
    ),
    Adjustment(
        r"reasoning_content.{0,40}(must be passed back|is missing)|missing .?reasoning_content",
        "reasoning_back",
        "always",
        "reasoning_content in every assistant message",
    ),
    Adjustment(_unknown("reasoning(_content|_details)?"), "reasoning_back", "never", "no earlier reasoning"),
    Adjustment(
        r"missing a .?thought_signature", "signed_calls", True, "a placeholder signature on unsigned calls"
    ),
    Adjustment(
        r"role .user. after role .tool|roles must alternate",
        "user_after_tool",
        False,
        "an assistant message between a result and the visitor's next",
    ),
    Adjustment(r"content or tool_calls, but not both", "text_beside_calls", False, "no text beside calls"),
    Adjustment(
        r"System role not supported|Developer instruction is not enabled",
        "system_role",
        False,
        "instructions in the first user message",
    ),
    Adjustment(
        r"parameters\.properties: should be non-empty", "omit_empty_parameters", True, "no empty parameters"
    ),
)


def adjustments_for(refusal: str) -> list[Adjustment]:
    return [each for each in _ADJUSTMENTS if re.search(each.refusal, refusal, re.IGNORECASE)]
