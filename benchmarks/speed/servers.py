"""The processes under test, and what the operating system says that they use."""

import ctypes
import json
import os
import subprocess
import sys
import time

import psutil

from tests.support.process import Process
from tests.support.site_server import ROOT, SiteServer, merged

from .sites import settings as shared

OURS, AG_UI, AI_ASSISTANT = "masheev-django", "django-ag-ui", "django-ai-assistant"
_SITES = "benchmarks.speed.sites"
_CSRF_TOKEN = "c" * 32
# Every limit is still counted and checked. These would otherwise hold back one user who says so much.
_RAISED_LIMITS = {
    "MESSAGES_PER_MINUTE": 10**6,
    "SESSIONS_PER_MINUTE": 10**6,
    "SOCKETS_PER_VISITOR": 10**5,
    "TOKENS_PER_DAY": 10**12,
    "MODEL_CALLS_AT_ONCE": 10**5,
}


class ModelServer(Process):
    def __init__(self, directory):
        super().__init__(directory)
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [sys.executable, "-m", "benchmarks.speed.model_server", str(self.port)]
        self.options = {"cwd": ROOT}


def _product_settings(product, model_url, *, is_release):
    if product == AG_UI:
        apps = ["django_spec_agents.contrib.store"]
        own = {"ROOT_URLCONF": f"{_SITES}.ag_ui_urls", "MODEL_URL": model_url}
    elif product == AI_ASSISTANT:
        apps = ["django_ai_assistant"]
        own = {"ROOT_URLCONF": f"{_SITES}.ai_assistant_urls"}
    else:
        apps = ["rest_framework", "masheev_django", f"{_SITES}.ours"]
        limits = _RAISED_LIMITS | ({} if is_release else {"BURST_SECONDS": 10**6})
        model = {"PROVIDER": "openai", "MODEL": "scripted", "API_KEY": "unused", "BASE_URL": model_url}
        own = {
            "ROOT_URLCONF": f"{_SITES}.ours.urls",
            "ASGI_APPLICATION": f"{_SITES}.ours.asgi.application",
            "MASHEEV": {"MODELS": {"default": model}, "LIMITS": limits},
        }
    return {"INSTALLED_APPS": shared.INSTALLED_APPS + apps, **own}


class Site(SiteServer):
    def __init__(
        self, directory, product, model, *, wsgi=False, database=None, arguments=(), source=None, **settings
    ):
        """`source` is a folder with another version of the package."""
        self.product, self.wsgi = product, wsgi
        self.database_path = directory / "db.sqlite3"
        sqlite = {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": str(self.database_path),
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            },
        }
        model_url = f"{model.url}/v1"
        super().__init__(
            directory,
            base=shared.__name__,
            wsgi=wsgi,
            env={
                "OPENAI_BASE_URL": model_url,
                "OPENAI_API_KEY": "unused",
                "no_proxy": "127.0.0.1",
                "PYTHONDONTWRITEBYTECODE": "",  # an installed package is not compiled at each start
            },
            arguments=[] if wsgi else ["--verbosity", "0", *arguments],
            DATABASES={"default": database or sqlite},
            **merged(_product_settings(product, model_url, is_release=bool(source)), settings),
        )
        if source:
            self.env["PYTHONPATH"] = os.pathsep.join([str(source), self.env["PYTHONPATH"]])

    def start(self):
        credentials = self.run_module("prepare")
        self.api_key = credentials.get("api_key")
        self.browser_headers = {
            "Origin": self.url,
            "Cookie": f"sessionid={credentials['session_key']}; csrftoken={_CSRF_TOKEN}",
            "X-CSRFToken": _CSRF_TOKEN,
        }
        return super().start()

    def run_module(self, name, *arguments):
        """Runs a module of `sites` with this site's settings, and returns the JSON that it prints."""
        command = [sys.executable, "-m", f"{_SITES}.{name}", *map(str, arguments)]
        printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300, **self.options)
        return json.loads(printed.stdout)

    def processes(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def cpu_seconds(self):
        """User and system time, of all threads and workers."""
        return sum(_cpu_clock(process.pid) for process in self.processes())

    def resident_bytes(self):
        return sum(process.memory_info().rss for process in self.processes())

    def database_connections(self):
        files = (file for process in self.processes() for file in process.open_files())
        return sum(file.path == f"{self.database_path}-wal" for file in files)


def _cpu_clock(pid):
    """psutil's figure comes in steps of 10 ms, which is too coarse for a short round."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)
