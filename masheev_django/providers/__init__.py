"""Models behind one small streaming interface. Importing this imports no SDK."""

from collections.abc import Callable
from typing import cast

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from ..conf import HANDOFF_TOOL, SEARCH_TOOL, ModelConfig
from .base import (
    Entry,
    Failure,
    File,
    ModelRequest,
    Passage,
    PastCall,
    Provider,
    ProviderError,
    Reply,
    RequestedCall,
    Source,
    ToolSpec,
    Usage,
)
from .embeddings import Embedder

__all__ = [
    "HANDOFF_TOOL",
    "SEARCH_TOOL",
    "Embedder",
    "Entry",
    "Failure",
    "File",
    "ModelRequest",
    "Passage",
    "PastCall",
    "Provider",
    "ProviderError",
    "Reply",
    "RequestedCall",
    "Source",
    "ToolSpec",
    "Usage",
    "config_problems",
    "embedder_class",
    "provider_class",
]

_BUILT_IN = {
    "openai": f"{__name__}.openai.OpenAIProvider",
    "anthropic": f"{__name__}.anthropic.AnthropicProvider",
    "local": f"{__name__}.local.LocalProvider",
    "pydantic-ai": f"{__name__}.pydantic_ai.PydanticAIProvider",
}
_EMBEDDERS = {
    "local": f"{__name__}.embeddings.local.LocalEmbedder",
    "openai": f"{__name__}.embeddings.openai.OpenAIEmbedder",
}


def provider_class(config: ModelConfig) -> type[Provider]:
    return cast(type[Provider], _named_class(config.provider, _BUILT_IN, Provider))


def embedder_class(config: ModelConfig) -> type[Embedder]:
    return cast(type[Embedder], _named_class(config.provider, _EMBEDDERS, Embedder))


def _named_class(name: str, built_in: dict[str, str], base: type) -> type:
    choices = f"use {', '.join(map(repr, built_in))} or the dotted path of a subclass of {base.__name__}"
    path = built_in.get(name.lower().replace("_", "-"), name)
    if "." not in path or path.startswith("."):
        raise ImproperlyConfigured(f"unknown PROVIDER {name!r}; {choices}")
    try:
        found = import_string(path)
    except ImportError as error:
        raise ImproperlyConfigured(f"cannot import PROVIDER {name!r} ({error}); {choices}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ImproperlyConfigured(f"PROVIDER {name!r} is not a provider; {choices}")
    return found


def config_problems(
    config: ModelConfig, class_of: Callable[[ModelConfig], type[Provider | Embedder]] = provider_class
) -> list[str]:
    """Everything about one model's settings that would stop it from answering, each with its fix."""
    try:
        return class_of(config).problems(config)
    except ImproperlyConfigured as error:
        return [str(error)]
