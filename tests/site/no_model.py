from masheev_django.providers.base import Provider, ProviderError


class NoModel(Provider):
    """Keeps a test that scripts no model off the network."""

    async def stream(self, request, on_text):
        raise ProviderError(
            "rejected", "Use the `model` fixture, or `masheev_django.testing.scripted_model`."
        )
