"""One event loop's providers, built on first use."""

import asyncio

from django.core.exceptions import ImproperlyConfigured

from ...conf import ModelConfig, config, limits
from ...providers import Provider, provider_class
from .slots import Slots

# `testing.scripted_model` puts a provider here, and it then answers for every alias.
test_providers: list[Provider] = []


def _model_config(alias: str) -> ModelConfig:
    if alias not in config().models:
        raise ImproperlyConfigured(
            f"MASHEEV['MODELS'] has no alias {alias!r}. Add it, such as "
            f"{{{alias!r}: {{'PROVIDER': 'openai', 'MODEL': '...', 'API_KEY': '...'}}}}."
        )
    return config().models[alias]


class ProviderPool:
    def __init__(self) -> None:
        self._providers: dict[str, Provider] = {}
        self._building = asyncio.Lock()
        self.slots = Slots(limits().model_calls_at_once)

    async def provider(self, alias: str) -> Provider:
        if test_providers:
            return test_providers[-1]
        settings = _model_config(alias)
        if (provider := self._providers.get(alias)) and provider.config is settings:
            return provider
        async with self._building:
            provider = self._providers.get(alias)
            if provider is None or provider.config is not settings:
                # Importing an SDK takes long enough to stall every socket on this loop.
                self._providers[alias] = await asyncio.to_thread(lambda: provider_class(settings)(settings))
            return self._providers[alias]

    async def aclose(self) -> None:
        while self._providers:
            await self._providers.popitem()[1].aclose()
