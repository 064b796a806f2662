from contextlib import ExitStack

import pytest

from masheev_django.models import Inbox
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


@pytest.fixture(params=SCENARIOS, ids=lambda scenario: scenario.__name__)
def scenario(request):
    return request.param
