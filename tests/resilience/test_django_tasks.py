"""Background tools on `django.tasks`, with django-tasks-db's worker, and beside other task queues."""

import subprocess
import sys

import django
import pytest

from tests import settings
from tests.support import call, wait_until
from tests.support.site_server import sqlite_at

from .scenes import outcome, states

needs_tasks = pytest.mark.skipif(django.VERSION < (6,), reason="django.tasks came with Django 6")

TOOLS = """
import os
from masheev_django import ToolContext, tool

@tool(public=True, background=True)
def export(ctx: ToolContext) -> int:
    "Export."
    with open("runs", "a") as runs:
        runs.write("x")
    return os.getpid()
"""


@pytest.fixture
def make_site(make_server):
    def make_site(*apps, **options):
        server = make_server(INSTALLED_APPS=[*settings.INSTALLED_APPS, "exports", *apps], **options)
        (app := server.directory / "exports").mkdir()
        (app / "assistant_tools.py").write_text(TOOLS)
        return server

    return make_site


@needs_tasks
def test_a_worker_runs_the_tool_once_and_finishes_the_turn(start, make_site, model, tmp_path):
    options = {
        "DATABASES": sqlite_at(tmp_path / "db.sqlite3"),
        "TASKS": {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}},
    }
    server, worker = (make_site("django_tasks_db", **options) for _ in range(2))
    server.manage("migrate", "--skip-checks")
    start(server)
    model.script(call("export"), "Exported.")
    (visitor := server.visitor()).say("Export.", wait=0)
    [offered] = wait_until(lambda: [t for t in visitor.transcript()["tools"] if t["state"] == "offered"])
    deliver_again = (
        f"from masheev_django.tasks.django_task import run_call; run_call.enqueue({offered['id']!r})"
    )
    server.manage("shell", "-c", deliver_again)

    worker.command = [sys.executable, "-m", "django", "db_worker", "--batch", "--no-startup-delay"]
    with subprocess.Popen(worker.command, stdout=subprocess.PIPE, text=True, **worker.options) as process:
        process.communicate()

    turn = outcome(visitor)
    assert (process.returncode, turn["content"], states(turn)) == (0, "Exported.", ["succeeded"])
    assert model.results == [str(process.pid)]
    assert (worker.directory / "runs").read_text() == "x"


@needs_tasks
def test_with_the_immediate_backend_it_runs_in_place(start, make_site, model):
    [server] = start(
        make_site(TASKS={"default": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"}})
    )
    model.script(call("export"))

    assert states(server.visitor().say("Export.")) == ["succeeded"]
    assert model.results == [str(server.process.pid)]


@needs_tasks
def test_a_backend_that_refuses_the_task_fails_the_call_and_is_logged(start, make_site, model):
    backend = {"BACKEND": "django.tasks.backends.dummy.DummyBackend", "QUEUES": ["mail"]}
    [server] = start(make_site(TASKS={"default": backend}))
    model.script(call("export"))

    assert states(server.visitor().say("Export.")) == ["failed"]
    assert "nothing was done" in model.results[0]
    assert "Queue 'default' is not valid" in server.log


def test_a_project_with_procrastinate_and_no_celery_starts(make_server):
    server = make_server(INSTALLED_APPS=[*settings.INSTALLED_APPS, "procrastinate.contrib.django"])
    with (server.directory / "server_settings.py").open("a") as module:
        module.write("\nimport sys\nsys.modules['celery'] = None\n")

    shown = server.manage("shell", "-v0", "-c", "import sys; print('masheev_django.tasks' in sys.modules)")

    assert shown.strip() == "True"
