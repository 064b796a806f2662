"""Writes `released.json.gz` afresh: `python -m tests.upgrade.record`. It is run by hand.

It unpacks the released commit, and runs `recording.py` there, on that commit's code and test fixtures.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASED = "89f3754"
HERE = Path(__file__).parent


def main():
    with tempfile.TemporaryDirectory() as tree:
        archive = subprocess.check_output(["git", "archive", RELEASED], cwd=HERE.parents[1])
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
        copy = shutil.copytree(
            HERE, Path(tree, "tests", "upgrade"), ignore=shutil.ignore_patterns("conftest.py")
        )
        subprocess.run(
            [sys.executable, "-m", "pytest", "--quiet", "--show-capture=no", copy / "recording.py"],
            cwd=tree,
            env=os.environ | {"PYTHONPATH": tree, "TEST_DATABASE": "sqlite"},
            check=True,
        )
        shutil.copy(copy / "released.json.gz", HERE)


if __name__ == "__main__":
    main()
