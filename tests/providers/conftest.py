import os

import pytest

from masheev_django.conf import ModelConfig
from masheev_django.providers import provider_class

from .wire import WireServer


@pytest.fixture(autouse=True)
def no_vendor_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)


@pytest.fixture
async def server():
    async with WireServer() as server:
        yield server


@pytest.fixture
async def connect(server):
    """Builds a provider that talks to `server`."""
    built = []

    def connect(provider, **settings):
        config = ModelConfig(provider=provider, **{"model": "m", "base_url": server.url, **settings})
        built.append(provider_class(config)(config))
        return built[-1]

    yield connect
    for provider in built:
        await provider.aclose()
