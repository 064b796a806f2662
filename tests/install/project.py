"""A Django project outside the checkout, changed the way that the README says."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from tests.docs.pages import blocks, text_of
from tests.support.process import Process

SETTINGS, URLS, ASGI, FIRST_TOOL, ORDER_TOOLS = blocks("README.md")
[TAG] = blocks("README.md", "html")
[MAKE_ASGI] = re.findall(r"`(sed .*?)`", text_of("README.md"))
_FRONT_PAGE = """
from django.http import HttpResponse
from django.views.generic import TemplateView

urlpatterns += [
    path("", TemplateView.as_view(template_name="front.html")),
    path("favicon.ico", lambda request: HttpResponse(status=204)),
]
"""


class Project(Process):
    """Entering it starts `manage.py runserver`, and `stop` presses Ctrl-C."""

    def __init__(self, directory, python):
        super().__init__(directory)
        self.python = python
        self.url = f"http://127.0.0.1:{self.port}"
        hidden = ("DJANGO_", "PYTHON", "OPENAI_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        self.env |= {"PYTHONUNBUFFERED": "1", "OPENAI_API_KEY": "the-secret-key"}
        self.options = {"cwd": directory, "env": self.env}
        self.command = [python, "manage.py", "runserver", str(self.port)]

    @classmethod
    def fresh(cls, directory, python):
        """What `startproject` makes, with one app and one page."""
        project = cls(directory, python)
        project.run("-m", "django", "startproject", "mysite", ".")
        project.add("INSTALLED_APPS += ['shop']", to="mysite/settings.py")
        project.add("", to="shop/__init__.py")
        project.add(_FRONT_PAGE, to="mysite/urls.py")
        return project

    @classmethod
    def older(cls, directory, python):
        shutil.copytree(Path(__file__).parent / "older", directory, dirs_exist_ok=True)
        return cls(directory, python)

    def add(self, code, to=None):
        """Appends to a file: by default, the one that the code's first line names."""
        path = self.directory / (to or code.splitlines()[0].removeprefix("# "))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(f"\n{code}\n")

    def replace(self, name, old, new):
        path = self.directory / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def follow_readme(self, *, without=None):
        if without not in (ASGI, MAKE_ASGI) and not (self.directory / "mysite/asgi.py").exists():
            subprocess.run(["sh", "-c", MAKE_ASGI], cwd=self.directory, check=True)
        for block in (SETTINGS, URLS, ASGI, FIRST_TOOL):
            if block != without:
                self.add(block)
        self.add(f"<!doctype html><title>Shop</title><body>{TAG}</body>", to="shop/templates/front.html")
        return self

    def use(self, model):
        """Without this, a message would go to the README's real provider."""
        changes = {"BASE_URL": model.url, "API_KEY": self.env["OPENAI_API_KEY"]}
        self.add(f"MASHEEV['MODELS']['default'] |= {changes}", to="mysite/settings.py")
        return self

    def run(self, *arguments, succeeds=True, input=""):
        """Runs the project's Python, and returns all that it printed."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run([self.python, *arguments], input=input, timeout=150, **output, **self.options)
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    def manage(self, *arguments, **options):
        return self.run("manage.py", *arguments, **options)

    def send_signal(self, number):
        os.killpg(self.process.pid, number)  # as a terminal does: to the reloader and to its child

    stop_signal = signal.SIGINT

    def __exit__(self, *error):
        self.kill()
        print(self.log)
