from types import ModuleType

import pytest
from django.http import HttpResponse, HttpResponseBase
from django.urls import clear_url_caches, path


@pytest.fixture
def site(db, settings):
    """Serves URL patterns, and a dict from a route to HTML, a response or a view. Lists the paths read."""
    asked = []

    def view(page):
        def serve(request, **kwargs):
            asked.append(request.get_full_path())
            shown = page(request, **kwargs) if callable(page) else page
            return shown if isinstance(shown, HttpResponseBase) else HttpResponse(shown)

        return serve

    def install(pages, *patterns):
        urls = ModuleType("urls")
        urls.urlpatterns = [*(path(route, view(page)) for route, page in pages.items()), *patterns]
        settings.ROOT_URLCONF = urls
        clear_url_caches()
        return asked

    settings.ALLOWED_HOSTS = ["shop.example", "www.shop.example"]
    return install
