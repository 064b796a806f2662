"""A URLconf whose only admin is a custom one, and middleware for a strict content security policy."""

from django.contrib.admin import AdminSite
from django.urls import path

from masheev_django.admin import register
from tests.site import urls

site = AdminSite(name="desk")
register(site)

urlpatterns = [path("desk/", site.urls), *(url for url in urls.urlpatterns if str(url.pattern) != "admin/")]


def strict_policy(get_response):
    def middleware(request):
        response = get_response(request)
        response["Content-Security-Policy"] = "default-src 'self'; base-uri 'none'; form-action 'self'"
        return response

    return middleware


def north(request):
    """A `CONTEXT` that a server can import."""
    return {"tenant": "north"}
