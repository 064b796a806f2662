import subprocess
from zipfile import ZipFile

import pytest

from tests.docs.pages import ROOT

pytestmark = pytest.mark.venv


@pytest.fixture
def names(wheel):
    with ZipFile(wheel) as archive:
        return set(archive.namelist())


@pytest.mark.parametrize(
    "name",
    [
        "py.typed",
        "static/masheev/widget.js",
        "static/masheev/client.js",
        "static/masheev/attachments.js",
        "static/masheev/admin/admin.css",
        "templates/admin/masheev/page.html",
        "migrations/0001_initial.py",
        *(f"locale/{language}/LC_MESSAGES/django.mo" for language in ("ar", "de", "es", "fr")),
    ],
)
def test_it_holds_what_the_app_needs_beside_its_code(names, name):
    assert f"masheev_django/{name}" in names


def test_it_holds_every_file_of_the_package(names):
    files = [path for path in (ROOT / "masheev_django").rglob("*.*") if path.suffix != ".pyc"]
    assert {str(path.relative_to(ROOT)) for path in files} <= names


def test_it_holds_no_example_or_tests(names):
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"masheev_django"}
    assert not [name for name in names if "/tests/" in name or "/test_" in name or name.endswith(".pyc")]


def test_the_python_client_needs_no_settings(installed, tmp_path):
    code = "from masheev_django.client import Client; Client('http://127.0.0.1/', 'key').close()"
    assert subprocess.run([installed(), "-c", code], cwd=tmp_path, env={}, timeout=90).returncode == 0
