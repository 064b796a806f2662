import json
import subprocess
from zipfile import ZipFile

import pytest

from tests.attachments.samples import INVOICE, photo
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


READ_FILES = """
import json, sys
from masheev_django.documents.attachments import read_attachment
from masheev_django.documents.formats.isolation import isolated_file
print(json.dumps([isolated_file(read_attachment, open(name, "rb"), name, None) for name in sys.argv[1:]]))
"""


def test_the_lowest_versions_of_the_attachments_extra_read_every_format(installed, tmp_path):
    words = "Кружка пришла разбитой, верните деньги, пожалуйста."
    files = {name: photo(name, orientation=6) for name in ("JPEG", "PNG", "WEBP", "HEIF", "AVIF")}
    files |= {"PDF": INVOICE, "TEXT": words.encode()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    command = [installed("lowest-direct", "attachments"), "-c", READ_FILES, *files]
    *images, pdf, text = json.loads(subprocess.check_output(command, cwd=tmp_path, env={}, timeout=90))
    assert [(image.get("width"), image.get("height")) for image in images] == [(40, 80)] * 5
    assert "Invoice 4711" in pdf["text"] and text["text"] == words
