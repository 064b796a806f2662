import re
import subprocess
import sys

import pytest

from tests.support.site_server import ROOT

from .scenes import at_once

pytestmark = pytest.mark.timeout(420)


def chaos(directory, *arguments):
    """Returns the exit status, the promises that were broken, and the report."""
    command = [sys.executable, "-m", "benchmarks.chaos", f"--logs={directory}", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return done.returncode, re.findall(r"^ +[1-9]\d* (.+)$", done.stdout, re.M), done.stdout + done.stderr


def test_a_short_run_of_chaos_breaks_no_promise(tmp_path):
    status, broken, report = chaos(tmp_path, "--turns=100", "--visitors=10", "--every=3")

    assert (status, broken) == (0, []), report
    assert all(blow in report for blow in ("servers killed", "Redis restarts", "PostgreSQL restarts"))


def test_chaos_fails_without_the_claim_or_the_fence(tmp_path):
    def without(safeguard):
        return chaos(tmp_path, "--visitors=0", "--every=inf", f"--without={safeguard}")

    for status, broken, report in at_once(without, ["claim", "fence"]):
        assert status == 1 and "tools run twice" in broken, report
