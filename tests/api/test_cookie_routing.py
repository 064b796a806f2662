"""A cookie exchange under a view's path reaches the endpoint, however the site routes its requests."""

from types import ModuleType

import pytest
from asgiref.sync import async_to_sync
from django.conf.urls.i18n import i18n_patterns
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse, JsonResponse
from django.test import AsyncClient, Client
from django.urls import include, path, re_path, set_script_prefix

from masheev_django import view_tool
from masheev_django.testing import call, scripted_model
from masheev_django.tools import registry

pytestmark = pytest.mark.django_db


@login_not_required
def add(request):
    response = JsonResponse({})
    response.set_cookie("basket", "pears", path=request.path.removesuffix("add/"))
    return response


def urlconf(*patterns):
    module = ModuleType("urls")
    module.urlpatterns = [
        path("shop/add/", add, name="add"),
        *patterns,
        re_path("", lambda request: HttpResponse("The site's own page")),
    ]
    return module


ASSISTANT = path("masheev/", include("masheev_django.urls"))
TENANT = urlconf(ASSISTANT)


def tenant_urls(get_response):
    def middleware(request):
        request.urlconf = TENANT
        return get_response(request)

    return middleware


@pytest.fixture(autouse=True)
def _view_tool():
    with registry.isolated(empty=True):
        view_tool("add", method="POST", name="add", description="Add.", public=True, needs_approval=False)
        yield
    set_script_prefix("/")


@pytest.fixture(params=["wsgi", "asgi"])
def post(request):
    """Posts as one browser does, with the token of the last session that it opened."""
    is_asgi, headers = request.param == "asgi", {}
    send = async_to_sync(AsyncClient().post) if is_asgi else Client().post

    def post(address, body=None):
        response = send(address, body or {}, "application/json", headers=headers)
        if address.endswith("/sessions/"):
            headers["Authorization"] = f"Bearer {response.json()['token']}"
        return response

    return post


def waiting_place(post, base):
    """Has the view set its cookie, and returns the address at which the browser is to collect that."""
    post(f"{base}api/sessions/", {"inboxId": "default"})
    post(f"{base}api/sessions/current/cookies/")
    with scripted_model(call("add"), "Added."):
        post(f"{base}api/conversations/", {"messages": [{"role": "user", "content": "Go"}]})
    [place] = post(f"{base}api/sessions/current/cookies/").json()["paths"]
    return place


def collect(post, base="/masheev/", prefix=""):
    place = waiting_place(post, base)
    assert place.startswith(f"{prefix}/shop/masheev-cookies/")
    response = post(place.removeprefix(prefix), {"path": place})
    assert (response.status_code, "basket" in response.cookies) == (200, True)
    return response


@pytest.mark.parametrize("prefix_default", [True, False])
def test_under_i18n_patterns_it_keeps_the_pages_language(post, settings, prefix_default):
    settings.LANGUAGE_CODE, settings.LANGUAGES = "en-us", [("en", "English"), ("de", "German")]
    settings.ROOT_URLCONF = urlconf(*i18n_patterns(ASSISTANT, prefix_default_language=prefix_default))
    assert collect(post, "/de/masheev/")["Content-Language"] == "de"


@pytest.mark.parametrize(
    "public", [[], [path("help/", include("masheev_django.urls"))]], ids=["none", "other"]
)
def test_under_a_per_request_urlconf(post, settings, public):
    settings.ROOT_URLCONF = urlconf(*public)
    settings.MIDDLEWARE = [f"{__name__}.tenant_urls", *settings.MIDDLEWARE]
    collect(post)


@pytest.mark.parametrize("script_name", ["/site", "/site/"])
def test_behind_a_proxy_that_takes_off_a_script_prefix(post, settings, script_name):
    settings.ROOT_URLCONF, settings.FORCE_SCRIPT_NAME = TENANT, script_name
    set_script_prefix(script_name)  # as a server does, and Django's clients do not
    collect(post, prefix="/site")


def test_a_guest_passes_login_required_middleware(post, settings):
    settings.ROOT_URLCONF = TENANT
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "django.contrib.auth.middleware.LoginRequiredMiddleware"]
    collect(post)


def test_only_a_post_to_an_address_that_the_endpoint_gave_out_is_rerouted(post, settings):
    settings.ROOT_URLCONF = TENANT
    place = waiting_place(post, "/masheev/")
    assert Client().post(place).json()["code"] == "no_token"
    assert Client().get(place).text == "The site's own page"
    for other in ("/shop/masheev-cookies/", place.replace("-cookies/", "-cookies/x")):
        assert post(other, {"path": other}).text == "The site's own page"
