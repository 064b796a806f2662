"""A view tool under the host's middleware, settings and ways of signing in."""

import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.core.signals import request_finished, request_started
from django.db import connection
from django.urls import get_script_prefix
from django.utils import translation

from masheev_django.tools import API_KEY, IN_PROCESS, registry

from .conftest import SESSION, context, expose, run, stored_session
from .store.models import Order

pytestmark = pytest.mark.usefixtures("store")
JWT = "rest_framework_simplejwt.authentication.JWTAuthentication"


@pytest.fixture
def add_middleware(settings):
    def add(*paths):
        settings.MIDDLEWARE = [*settings.MIDDLEWARE, *paths]

    return add


def seen_as(url_name, ctx):
    with registry.isolated():
        expose(url_name)
        data = run("view", ctx).get("data", "")
    return data["user"] if url_name == "inspect" else data


@pytest.mark.parametrize(
    ("authenticator", "signed_in_to"),
    [
        (SESSION, {"inspect", "who-session"}),
        (JWT, {"who-jwt"}),
        (API_KEY, {"inspect", "who-session", "who-jwt"}),
        (IN_PROCESS, {"inspect", "who-session", "who-jwt"}),
        ("a.class.ThatIsGone", set()),
        ("", set()),
    ],
)
def test_a_visitor_is_signed_in_only_where_their_credential_is_accepted(
    user, configure, authenticator, signed_in_to
):
    configure(AUTHENTICATION_CLASSES=[JWT])
    ctx = context(user, authenticator=authenticator)
    views = {"inspect", "who-session", "who-jwt", "who-basic", "who-wrapped"}
    assert {view for view in views if seen_as(view, ctx) == "customer"} == signed_in_to


def test_a_token_visitor_counts_as_logged_in_only_through_their_own_login(client, user, other_user):
    for logged_in, expected in [(user, "customer"), (other_user, "")]:
        client.force_login(logged_in)
        assert seen_as("inspect", context(user, client.session, authenticator=JWT)) == expected


def test_a_check_on_a_tokens_claims_refuses(user):
    expose("scoped")
    assert run("view", context(user))["success"]
    refused = run("view", context(user, authenticator=JWT))
    assert not refused["success"]
    assert "token" in refused["data"]["detail"]


def test_a_wrapped_view_that_tokens_cannot_reach_is_reported(configure):
    expose("who-wrapped")
    expose("who-jwt", name="unwrapped")
    assert registry.problems() == []
    configure(AUTHENTICATION_CLASSES=[JWT])
    [problem] = registry.problems()
    assert "method_decorator" in problem


def test_anonymous_visitors_are_offered_only_views_that_might_serve_them():
    tools = [
        expose("inspect", name="open"),
        expose("inspect", name="closed", public=False),
        expose("orders", name="mixin"),
        expose("v1:order-list", name="permission"),
    ]
    assert [tool.name for tool in tools if tool.allows(context())] == ["open"]


def test_the_request_has_the_visitors_host_prefix_language_and_zone(user):
    expose("local")
    visit = {"host": "a.localhost:8443", "secure": True, "script_name": "/shop/", "address": "127.0.0.9"}
    before = translation.get_language()
    seen = run("view", context(user, language="de", time_zone="Asia/Tokyo", **visit))["data"]
    assert seen["url"] == "https://a.localhost:8443/shop/de/local/"
    assert (seen["language"], seen["zone"], seen["address"]) == ("de", "Asia/Tokyo", "127.0.0.9")
    assert (get_script_prefix(), translation.get_language()) == ("/", before)


def test_ssl_redirects_spare_secure_and_in_process_visitors(settings):
    settings.SECURE_SSL_REDIRECT = True
    settings.ALLOWED_HOSTS = [".shop.example"]
    expose("inspect")
    assert run("view", context(host="shop.example", secure=True))["success"]
    assert run("view", context(host=""))["data"]["url"] == "https://shop.example/inspect/"
    assert not run("view", context(host="shop.example"))["success"]


def test_login_required_middleware_decides(store, add_middleware):
    add_middleware("django.contrib.auth.middleware.LoginRequiredMiddleware")
    expose("inspect")
    assert run("view", store.ctx)["success"]
    assert "must sign in" in run("view")["error"]


def test_middleware_can_take_the_user_away(store, add_middleware):
    add_middleware("tests.tools.store.views.members_only")
    assert seen_as("inspect", store.ctx) == seen_as("who-session", store.ctx) == ""


@pytest.mark.parametrize("middleware", ["closed_to_all", "rewriting"])
def test_a_request_that_middleware_diverts_is_a_failure(store, add_middleware, middleware):
    add_middleware(f"tests.tools.store.views.{middleware}")
    expose("inspect", method="POST")
    assert not run("view", store.ctx)["success"]
    assert not Order.objects.filter(title="half done").exists()


def test_gzip_leaves_the_answer_readable(store, add_middleware):
    add_middleware("django.middleware.gzip.GZipMiddleware")
    Order.objects.update(note="long " * 500)
    expose("v1:order-detail")
    assert run("view", store.ctx, pk=store.own.pk)["data"]["note"] == "long " * 500


def test_a_crash_rolls_back_under_atomic_requests_and_saves_no_session(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    expose("crash")
    session = stored_session()
    assert not run("view", context(session=session))["success"]
    assert not Order.objects.filter(title="half done").exists()
    assert "half" not in SessionStore(session.session_key)


def test_one_visitors_page_is_never_cached_for_another(store, other_user, client):
    cache.clear()
    expose("cached")
    assert run("view", store.ctx)["data"] == "Hello customer"
    assert run("view", context(other_user))["data"] == "Hello other"
    assert client.get("/cached/").text == "Hello AnonymousUser"
    cache.clear()


def test_no_request_signal_closes_this_threads_connections(store):
    heard = []

    def listen(**kwargs):
        heard.append(kwargs)

    for signal in (request_started, request_finished):
        signal.connect(listen)
    expose("inspect")
    assert run("view", store.ctx)["success"]
    assert heard == []


def test_a_views_session_changes_join_those_made_meanwhile():
    expose("cart", method="POST")
    session = stored_session(cart={"rug": 1})
    assert session["cart"] == {"rug": 1}
    elsewhere = SessionStore(session.session_key)
    elsewhere["cart"] = {"rug": 1, "desk": 2}
    elsewhere.save()
    assert run("view", context(session=session), sku="lamp")["events"] == {"cart:changed": {"count": 1}}
    assert SessionStore(session.session_key)["cart"] == {"rug": 1, "desk": 2, "lamp": 1}


def test_a_scratch_session_is_not_stored():
    expose("cart", method="POST")
    assert run("view", sku="lamp")["success"]
    assert not Session.objects.exists()


def test_a_view_that_logs_in_is_not_believed_and_costs_the_visitor_nothing():
    session = stored_session(cart=["lamp"])
    expose("sign-in", method="POST")
    assert "only its own pages can do" in run("view", context(session=session))["error"]
    assert Session.objects.get().get_decoded() == {"cart": ["lamp"]}


def test_a_logout_view_really_logs_out(client, user):
    client.force_login(user)
    expose("sign-out", method="POST")
    assert run("view", context(user, client.session))["success"]
    assert not Session.objects.exists()
