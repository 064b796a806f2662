from contextlib import ExitStack

import pytest

from masheev_django.conf import ModelConfig
from masheev_django.models import Inbox
from masheev_django.providers import provider_class
from tests.providers.conftest import no_vendor_environment  # noqa: F401

from .scenarios import SCENARIOS


@pytest.fixture
def stand_in(db, settings):
    """Starts a vendor's stand-in as the model `alias`: `stand_in(Groq, RETRIES=0)`."""
    Inbox.objects.get_or_create(slug="default")

    def stand_in(vendor, alias="default", **changes):
        server = stack.enter_context(vendor())
        models = settings.MASHEEV.get("MODELS", {}) | {alias: server.settings | changes}
        settings.MASHEEV = settings.MASHEEV | {"MODELS": models}
        return server

    with ExitStack() as stack:
        yield stand_in


@pytest.fixture
async def connect():
    """Starts a stand-in, and builds the provider for it."""
    started = []

    def connect(vendor):
        server = vendor()
        config = ModelConfig.model_validate(server.settings)
        started.append((server, provider_class(config)(config)))
        return started[-1]

    yield connect
    for server, provider in started:
        await provider.aclose()
        server.__exit__()


@pytest.fixture(params=SCENARIOS, ids=lambda scenario: scenario.__name__)
def scenario(request):
    return request.param


@pytest.fixture(autouse=True)
def no_version_check(monkeypatch):
    """pydantic-ai's agent would otherwise look for a newer release on the internet."""
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
