import sys
from pathlib import Path

import pytest

from tests.install.conftest import uv, wheel  # noqa: F401 (a fixture)

from .site import Site


@pytest.fixture(scope="session")
def python(wheel, tmp_path_factory):  # noqa: F811
    """One environment holds every project, since their pins agree."""
    folder = tmp_path_factory.mktemp("real-sites")
    uv("venv", "--no-project", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, wheel, "-r", Path(__file__).parent / "requirements.txt")
    return folder / "bin" / "python"


@pytest.fixture
def site(python, tmp_path, model, new_page):
    site = Site(tmp_path, python, model, new_page)
    yield site
    if site.process:
        site.__exit__()
