import subprocess
import sys
from functools import cache

import pytest
from uv import find_uv_bin

from tests.docs.pages import ROOT


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=ROOT, check=True, timeout=170)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source archive, so that a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    """Gives the Python of a new environment that holds the wheel, with no extra unless one is named."""

    @cache
    def installed(resolution="highest", extra=None):
        folder = tmp_path_factory.mktemp(resolution)
        uv("venv", "--no-project", "--python", sys.executable, folder)
        # Naming pyproject.toml makes the wheel's dependencies direct ones.
        wanted = [wheel, "-r", "pyproject.toml", *(["--extra", extra] if extra else [])]
        uv("pip", "install", "--python", folder, "--resolution", resolution, *wanted)
        return folder / "bin" / "python"

    return installed
