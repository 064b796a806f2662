"""Models behind one small streaming interface. Importing this imports no SDK."""

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from ..conf import ModelConfig
from .base import (
    Entry,
    Failure,
    File,
    ModelRequest,
    PastCall,
    Provider,
    ProviderError,
    Reply,
    RequestedCall,
    Source,
    ToolSpec,
    Usage,
)

__all__ = [
    "Entry",
    "Failure",
    "File",
    "ModelRequest",
    "PastCall",
    "Provider",
    "ProviderError",
    "Reply",
    "RequestedCall",
    "Source",
    "ToolSpec",
    "Usage",
    "config_problems",
    "provider_class",
]

_BUILT_IN = {
    "openai": f"{__name__}.openai.OpenAIProvider",
    "anthropic": f"{__name__}.anthropic.AnthropicProvider",
    "local": f"{__name__}.local.LocalProvider",
    "pydantic-ai": f"{__name__}.pydantic_ai.PydanticAIProvider",
}


def provider_class(config: ModelConfig) -> type[Provider]:
    name = config.provider
    choices = f"use {', '.join(map(repr, _BUILT_IN))} or the dotted path of a Provider subclass"
    path = _BUILT_IN.get(name.lower().replace("_", "-"), name)
    if "." not in path or path.startswith("."):
        raise ImproperlyConfigured(f"unknown PROVIDER {name!r}; {choices}")
    try:
        found = import_string(path)
    except ImportError as error:
        raise ImproperlyConfigured(f"cannot import PROVIDER {name!r} ({error}); {choices}") from error
    if not (isinstance(found, type) and issubclass(found, Provider)):
        raise ImproperlyConfigured(f"PROVIDER {name!r} is not a provider; {choices}")
    return found


def config_problems(config: ModelConfig) -> list[str]:
    """Everything about one entry of `MODELS` that would stop it from answering, each with its fix."""
    try:
        return provider_class(config).problems(config)
    except ImproperlyConfigured as error:
        return [str(error)]
