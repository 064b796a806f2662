"""The `MASHEEV` setting, validated."""

from collections.abc import Callable
from decimal import Decimal
from difflib import get_close_matches
from functools import cache, cached_property
from typing import Annotated, Any, Literal, Self

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils.module_loading import import_string
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

# The engine's own tools. Providers and tools both need their names, and may not import each other.
HANDOFF_TOOL, SEARCH_TOOL = "ask_for_a_person", "search_knowledge"
TAKES_FILE = "x-attachment"  # our own keyword in the schema of a parameter that is an `Attachment`


def _imported(value: Any) -> Any:
    try:
        return import_string(value) if isinstance(value, str) else value
    except ImportError as error:
        raise ValueError(f"cannot import {value!r}: {error}") from error


Hook = Annotated[Callable[..., Any], BeforeValidator(_imported)]


class _Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=str.upper,
        validate_by_name=True,
        frozen=True,
        defer_build=True,
        str_strip_whitespace=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        known = [name.upper() for name in cls.model_fields]
        for key in data if isinstance(data, dict) else ():
            if key not in known and key not in cls.model_fields:
                choices = get_close_matches(str(key).upper(), known, n=1) or known
                raise ValueError(f"unknown key {key!r}; use {', '.join(choices)}")
        return data


class Prices(_Section):
    """Per million tokens, in the site's own currency."""

    input: Decimal
    output: Decimal
    cached_input: Decimal | None = None
    cache_write: Decimal | None = None


class ModelConfig(_Section):
    provider: str
    model: str = ""
    api_key: str | None = Field(default=None, repr=False)
    base_url: str | None = None
    options: dict[str, Any] = Field(default={}, repr=False)
    timeout: PositiveFloat = 60  # seconds of silence that count as a stall
    retries: NonNegativeInt = 2
    fallback: str | None = None
    prices: Prices | None = None
    context_tokens: PositiveInt | None = None  # the model's window, which input and output share
    output_tokens: PositiveInt | None = None
    inputs: frozenset[Literal["image", "pdf"]] = frozenset()

    @cached_property
    def learned(self) -> dict[str, Any]:
        """Holds what this process has learned of the model's server. A provider may last only one turn."""
        return {}


class Limits(_Section):
    client_tools: NonNegativeInt | None = 10
    tool_parameters: PositiveInt | None = 20
    description_chars: PositiveInt | None = 500
    tool_timeout: PositiveFloat | None = 60
    prompt_timeout: PositiveFloat | None = 10
    tool_calls_per_turn: NonNegativeInt | None = 10
    approval_seconds: PositiveFloat | None = 15 * 60
    staff_approval_seconds: PositiveFloat | None = 72 * 3600
    message_chars: PositiveInt | None = 16_000
    result_bytes: PositiveInt | None = 256 * 1024
    result_bytes_per_hour: PositiveInt | None = 16 * 1024 * 1024
    context_tokens: PositiveInt | None = 32_000
    output_tokens: PositiveInt | None = 16_384
    messages_per_minute: PositiveInt | None = 20
    message_bytes_per_hour: PositiveInt | None = 2 * 1024 * 1024
    attachment_bytes: PositiveInt | None = 15 * 1024 * 1024
    attachments_per_message: PositiveInt | None = 5
    image_pixels: PositiveInt | None = 65_000_000
    attachment_bytes_per_hour: PositiveInt | None = 128 * 1024 * 1024
    attachment_storage_bytes: PositiveInt | None = 2 * 1024 * 1024 * 1024
    visitors_per_hour: PositiveInt | None = 120
    tokens_per_day: NonNegativeInt | None = 5_000_000
    sessions_per_minute: PositiveInt | None = 60
    staff_approvals_per_visitor: PositiveInt | None = 20
    instructions_chars: PositiveInt | None = 4000
    schema_bytes: PositiveInt | None = 16 * 1024
    body_bytes: PositiveInt | None = 1024 * 1024
    json_depth: PositiveInt | None = 32
    sockets_per_visitor: PositiveInt | None = 20
    waiting_requests: PositiveInt | None = 4
    hello_seconds: PositiveFloat | None = 10
    backlog_bytes: PositiveInt | None = 4 * 1024 * 1024
    model_calls_at_once: PositiveInt | None = 1000
    burst_seconds: PositiveFloat | None = 0.2


class Threads(_Section):
    """The most that one process starts."""

    database: int = Field(default=4, ge=3)  # one visitor may hold two
    tools: PositiveInt = 64
    prompts: PositiveInt = 32
    files: PositiveInt = 3  # each waits for a process that reads one upload


class Config(_Section):
    models: dict[str, ModelConfig] = {}
    embeddings: ModelConfig | None = None
    authentication_classes: list[Hook] = Field(
        ["rest_framework.authentication.SessionAuthentication"],
        validate_default=True,
    )
    context: Hook | None = None
    instructions: Hook | None = None
    around_tool: Hook | None = None
    operator_inboxes: Hook | None = None
    pages: dict[str, Any] = {}  # for `open_page`: a path or a URL's name, and what is there
    trusted_proxies: NonNegativeInt = 0
    limits: Limits = Field(default_factory=Limits)
    threads: Threads = Field(default_factory=Threads)

    @model_validator(mode="after")
    def _fallbacks_exist(self) -> Self:
        for alias, model in self.models.items():
            if model.fallback is not None and model.fallback not in self.models.keys() - {alias}:
                raise ValueError(f"the FALLBACK of {alias!r} must be another alias in MODELS")
        return self


@cache
def config() -> Config:
    try:
        return Config.model_validate(getattr(settings, "MASHEEV", {}))
    except ValidationError as error:
        # Built by hand: pydantic's own text repeats the input, which may hold an API key.
        problems = (
            "MASHEEV"
            + "".join(f"[{part!r}]" for part in problem["loc"])
            + f": {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()
        )
        raise ImproperlyConfigured("; ".join(problems)) from None


def limits() -> Limits:
    return config().limits


def exceeds(amount: float, limit: float | None) -> bool:
    return limit is not None and amount > limit


@receiver(setting_changed)
def _reload(*, setting: str, **kwargs: Any) -> None:
    if setting == "MASHEEV":
        config.cache_clear()
