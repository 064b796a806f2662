"""CPU time of a view tool against a direct request to the same view: `python benchmarks/view_tools.py`."""

import statistics
import tempfile
import time
from io import BytesIO

import django
from django.conf import settings

ROUNDS, CALLS = 15, 100
FOLDER = tempfile.TemporaryDirectory()

settings.configure(
    SECRET_KEY="benchmark",
    ALLOWED_HOSTS=["testserver"],
    ROOT_URLCONF=__name__,
    DATABASES={
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{FOLDER.name}/db", "CONN_MAX_AGE": None}
    },
    INSTALLED_APPS=[
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "django.contrib.sessions",
        "masheev_django",
    ],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
)
django.setup()
urlpatterns = []


def add_view():
    from django.contrib.auth.models import Permission
    from django.urls import path
    from rest_framework import generics, permissions, serializers

    class Row(serializers.ModelSerializer):
        class Meta:
            model = Permission
            fields = ["id", "name", "codename"]

    class Detail(generics.RetrieveAPIView):
        queryset = Permission.objects.all()
        serializer_class = Row
        permission_classes = [permissions.IsAuthenticated]

    urlpatterns.append(path("rows/<int:pk>/", Detail.as_view(), name="row"))


def direct_request(session_key):
    from django.core.wsgi import get_wsgi_application

    application = get_wsgi_application()
    environ = {
        "REQUEST_METHOD": "GET",
        "PATH_INFO": "/rows/1/",
        "HTTP_HOST": "testserver",
        "HTTP_ACCEPT": "application/json",
        "HTTP_COOKIE": f"sessionid={session_key}",
        "wsgi.url_scheme": "http",
    }

    def call():
        response = application(environ | {"wsgi.input": BytesIO()}, lambda status, headers: None)
        response.close()
        assert response.status_code == 200

    return call


def tool_call(session_key):
    from django.contrib.auth.models import User
    from django.contrib.sessions.backends.db import SessionStore

    from masheev_django import ToolContext, view_tool
    from masheev_django.models import Conversation, Inbox
    from masheev_django.tools import Visit, registry, run_scoped

    view_tool("row", description="Shows a row.")
    tool, inbox, conversation = registry.get("row"), Inbox(), Conversation()
    visit = Visit(host="testserver", authenticator="rest_framework.authentication.SessionAuthentication")

    def call():
        # Both sides load the user and the session afresh.
        ctx = ToolContext(User.objects.get(pk=1), SessionStore(session_key), {}, inbox, conversation, visit)
        assert run_scoped(tool, ctx, tool.parse({"pk": 1}))["success"]

    return call


def milliseconds(call):
    start = time.process_time()
    for _ in range(CALLS):
        call()
    return (time.process_time() - start) * 1000 / CALLS


def main():
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.test import Client

    add_view()
    call_command("migrate", verbosity=0)
    browser = Client()
    browser.force_login(User.objects.create_user("customer"))
    calls = direct_request(browser.session.session_key), tool_call(browser.session.session_key)
    rounds = [[milliseconds(call) for call in calls] for _ in range(ROUNDS)]
    direct, tool = map(statistics.median, zip(*rounds, strict=True))
    print(f"direct request {direct:.2f} ms, view tool {tool:.2f} ms of CPU: {tool / direct:.2f} times")


if __name__ == "__main__":
    main()
