"""Set-up that `demo` and `test` share. It needs only the standard library."""

import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
UV = VENV / "bin" / "uv"


def announce(text):
    print(f"\n==> {text}", flush=True)


def succeeds(*command, cwd=ROOT, **variables):
    return subprocess.run(command, cwd=cwd, env={**os.environ, **variables}).returncode == 0


def run(*command, **options):
    if not succeeds(*command, **options):
        sys.exit(f"Failed: {shlex.join(map(str, command))}")


def install(*requirements, into=VENV):
    """Installs what is missing, so a second run is quick and needs no network."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"This needs Python 3.11 or newer. Run it with one: python3.11 {sys.argv[0]}")
    announce(f"Installing Python packages into {into.name}")
    if not UV.exists():
        venv.create(VENV, with_pip=True, symlinks=True)
        run(PYTHON, "-m", "pip", "install", "--quiet", "uv")
    run(UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", into, *requirements)
