"""A Django site on real Daphne or gunicorn."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from uuid import uuid4

from .process import Process
from .visitor import Visitor

ROOT = Path(__file__).parents[2]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
}


def merged(base, changes):
    """Dictionaries merge at every depth; anything else replaces."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def sqlite_at(path):
    """`DATABASES` for a site with tables of its own."""
    return {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": str(path)}}


class SiteServer(Process):
    """Runs the settings module `base`, with `settings` (plain literals) merged into it."""

    def __init__(self, directory, *, base="tests.settings", wsgi=False, env=None, arguments=(), **settings):
        super().__init__(directory)
        self.url = f"http://127.0.0.1:{self.port}"
        module = vars(import_module(base))
        settings = {"LOGGING": LOGGING} | settings
        lines = [f"{name} = {merged(module.get(name), value)!r}" for name, value in settings.items()]
        (directory / "server_settings.py").write_text("\n".join([f"from {base} import *", *lines]))

        self.env = os.environ | {
            "DJANGO_SETTINGS_MODULE": "server_settings",
            "PYTHONPATH": os.pathsep.join(map(str, [directory, ROOT, ROOT / "example_project"])),
            "PYTHONUNBUFFERED": "1",
            "DJANGO_ALLOW_ASYNC_UNSAFE": "",
            **(env or {}),
        }
        self.options = {"env": self.env, "cwd": directory}
        application = (module | settings)["WSGI_APPLICATION" if wsgi else "ASGI_APPLICATION"]
        if wsgi:
            server = ["gunicorn", "--threads", "8", "--no-control-socket", "-b", f"127.0.0.1:{self.port}"]
        else:
            server = ["daphne", "-b", "127.0.0.1", "-p", str(self.port)]
        self.command = [sys.executable, "-m", *server, *arguments, ":".join(application.rsplit(".", 1))]

    def manage(self, *arguments):
        """Runs a management command with this server's settings, and returns what it printed."""
        command = [sys.executable, "-m", "django", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=150, **self.options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def page(self, template, headers=None, path=None):
        """Serves a Django template, and returns its address. A `Content-Type` makes it a script or style."""
        from tests.site.models import Page

        path = path or uuid4().hex
        Page.objects.update_or_create(path=path, defaults={"template": template, "headers": headers or {}})
        return f"{self.url}/pages/{path}"

    def login_url(self, user):
        """Whoever fetches this is signed in as the user."""
        return f"{self.url}/login-as/{user.get_username()}/"

    def visitor(self, user=None, **session):
        """A visitor with an open session. `session` adds to the body that opens it."""
        visitor = Visitor(self.url)
        if user:
            visitor.http.get(self.login_url(user), timeout=30).raise_for_status()
        return visitor.open(**session)
