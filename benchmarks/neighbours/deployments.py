"""The two set-ups. Each measure gets a new server and a fresh copy of the database."""

import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.support.services import PostgreSQL
from tests.support.site_server import SiteServer, sqlite_at

_NOTIFY_STAFF = "Inbox.objects.update(notify_emails=['staff@example.com'])"


class Deployment(ExitStack):
    server_options, processes = {}, 1

    def __init__(self, directory, model):
        super().__init__()
        self.directory, self.model = directory, model

    def prepare(self):
        template = self._server("template", self._template())
        template.manage("migrate")
        template.manage("shell", "-c", _NOTIFY_STAFF)

    def new_server(self, name):
        return self._server(name, self._copy(name))

    def _server(self, name, database):
        return SiteServer(
            Path(tempfile.mkdtemp(prefix=f"{self.name}-{name}-", dir=self.directory)),
            base="benchmarks.neighbours.site.settings",
            DATABASES={"default": database | {"ATOMIC_REQUESTS": True}},
            MASHEEV={"MODELS": {"default": self.model.settings}},
            **self.server_options,
        )


class Daphne(Deployment):
    name, title = "daphne", "Daphne with PostgreSQL"

    def _template(self):
        self.postgresql = self.enter_context(PostgreSQL())
        return self.postgresql.database

    def _copy(self, name):
        address = ["-h", "127.0.0.1", "-p", str(self.postgresql.port), "-U", "postgres"]
        subprocess.run([self.postgresql.bin / "createdb", *address, "-T", "postgres", name], check=True)
        return self.postgresql.database | {"NAME": name}


class Gunicorn(Deployment):
    name, title = "gunicorn", "gunicorn, 2 workers of 8 threads, with SQLite"
    processes = 2
    server_options = {"wsgi": True, "arguments": ["--workers", str(processes)]}

    def _template(self):
        return sqlite_at(self.directory / "template.sqlite3")["default"]

    def _copy(self, name):
        copy = shutil.copy(self.directory / "template.sqlite3", self.directory / f"{name}.sqlite3")
        return sqlite_at(copy)["default"]


def peak_megabytes(server):
    """The most that any one of the server's processes has had resident, by Linux's own record."""
    parent = psutil.Process(server.process.pid)
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in (parent, *parent.children()))
    return max(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) * 1024 / 1e6
