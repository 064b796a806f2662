"""Installs the benchmark's own environment, and runs in it. This file needs only the standard library."""

import os
import sys
import venv
from pathlib import Path

from scripts.environment import ROOT, install

VENV = ROOT / ".venv-benchmarks"
PYTHON = VENV / "bin" / "python"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")

wanted = REQUIREMENTS.read_text() + (ROOT / "pyproject.toml").read_text()
installed = VENV / "installed.txt"
if not installed.exists() or installed.read_text() != wanted:
    if not PYTHON.exists():
        venv.create(VENV, symlinks=True)
    install("--editable", ".", "--requirements", REQUIREMENTS, into=VENV)
    installed.write_text(wanted)
os.chdir(ROOT)
os.execv(PYTHON, [PYTHON, "-m", "benchmarks.speed.command", *sys.argv[1:]])
