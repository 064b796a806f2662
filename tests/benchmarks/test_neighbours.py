"""The benchmark keeps working and reports truthfully. No figure is judged here."""

import subprocess
import sys
from collections import Counter

import pytest

from benchmarks.neighbours.__main__ import Measure
from benchmarks.neighbours.neighbours import HOST_FAILED
from benchmarks.neighbours.stranger import Timings
from tests.support.site_server import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmark needs Linux.")
def test_sign_ups_beside_chats_on_sqlite_fail_nobody(tmp_path):
    command = [sys.executable, "-m", "benchmarks.neighbours", "--on", "gunicorn", "--only", "sign-ups"]
    command += ["--seconds", "2", "--logs", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=170)

    rows = [line.split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")]
    assert len(rows) == 3, done.stdout + done.stderr
    assert [row[rows[0].index("failures")] for row in rows[1:]] == ["none", "none"]


def measure(seconds=(1,), failures=(), megabytes=399, outcomes=()):
    return Measure(Timings([1]), Timings([*seconds], [*failures]), megabytes, Counter(outcomes))


@pytest.mark.parametrize(
    ("measured", "is_met"),
    [
        (measure(seconds=[2] * 19 + [9]), True),
        (measure(seconds=[1] * 18 + [2.1] * 2), False),
        (measure(failures=["500"]), False),
        (measure(outcomes=[HOST_FAILED]), False),
        (measure(megabytes=400), False),
    ],
)
def test_each_target_can_be_missed(measured, is_met):
    assert measured.meets_targets(measure()) is is_met
