from types import SimpleNamespace

import pytest
from django.contrib.auth.models import AnonymousUser
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection

from masheev_django import ToolContext, view_tool
from masheev_django.models import Conversation, Inbox
from masheev_django.tools import Visit, registry, run_scoped, visitor_scope

from .store.models import Order

SESSION = "rest_framework.authentication.SessionAuthentication"
TEMPLATES = {
    "form.html": "<form method='post'>{% csrf_token %}{{ form }}</form>",
    "orders.html": """
        <html><head><title>Orders</title><style>p { color: red }</style></head><body>
        <header>Welcome back</header>
        <main><h1>Your   orders</h1><script>const key = "{{ csrf_token }}"</script>
        <table>{% for order in object_list %}
          <tr><td><a href="/orders/{{ order.pk }}/">{{ order.title }}</a></td><td>{{ order.total }}</td>
          <td><input type="number" value="2"><input type="password" value="hunter2"></td></tr>
        {% endfor %}</table>
        <div hidden><div>Not</div> shown</div><form>{% csrf_token %}</form></main></body></html>""",
}


@pytest.fixture(autouse=True)
def _own_tools():
    with registry.isolated(empty=True):
        yield


def context(user=None, session=None, **visit):
    visit = {"host": "testserver", "authenticator": SESSION if user else ""} | visit
    return ToolContext(
        user=user or AnonymousUser(),
        session=SessionStore() if session is None else session,
        context={},
        inbox=Inbox(slug="default"),
        conversation=Conversation(),
        visit=Visit(**visit),
        call_id="call-1",
    )


def run(name, ctx=None, /, **arguments):
    """One approved call, made as the engine makes it."""
    ctx, tool = ctx or context(), registry.get(name)
    with visitor_scope(ctx):
        parsed = tool.parse(arguments)
    return run_scoped(tool, ctx, parsed)


def expose(url_name, **options):
    view_tool(url_name, **{"name": "view", "description": "A view."} | options)
    return registry.get(options.get("name", "view"))


def stored_session(**values):
    session = SessionStore()
    session.update(values)
    session.create()
    return SessionStore(session.session_key)


@pytest.fixture(scope="module")
def _order_table(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), connection.schema_editor() as editor:
        editor.create_model(Order)
    yield
    with django_db_blocker.unblock(), connection.schema_editor() as editor:
        editor.delete_model(Order)


@pytest.fixture
def store(_order_table, settings, user, other_user):
    """The store's URLs and three orders: the user's, someone else's, and the user's at another tenant."""
    settings.ROOT_URLCONF = "tests.tools.store.urls"
    loaders = [("django.template.loaders.locmem.Loader", TEMPLATES)]
    settings.TEMPLATES = [{"BACKEND": settings.TEMPLATES[0]["BACKEND"], "OPTIONS": {"loaders": loaders}}]
    return SimpleNamespace(
        ctx=context(user),
        own=Order.objects.create(owner=user, title="Lamp", note="Ring twice", total="19.90", gift=True),
        others=Order.objects.create(owner=other_user, title="Secret"),
        elsewhere=Order.objects.create(owner=user, title="Secret", tenant="other.localhost"),
    )
