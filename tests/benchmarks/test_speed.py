"""The benchmark keeps working and reports truthfully. No figure is judged here."""

import subprocess
import sys

import pytest

from benchmarks.speed import results
from benchmarks.speed.plan import BURST, WrongAnswer
from benchmarks.speed.rows import Target, Timing
from benchmarks.speed.servers import AG_UI
from tests.support.site_server import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmark needs Linux.")
def test_the_benchmark_takes_checked_turns_on_a_real_server():
    command = [
        sys.executable,
        "-m",
        "benchmarks.speed.command",
        "--quick",
        "--no-peers",
        "--only",
        "approval",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=170)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| CPU per approved turn" in done.stdout


def test_an_answer_that_lacks_a_word_fails_the_measure():
    with pytest.raises(WrongAnswer):
        BURST.check("".join(BURST.chunks[:-1]))


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        (Target("", "ms", 25, AG_UI, 100, at_most=0.25), "met"),
        (Target("", "ms", 25.1, AG_UI, 100, at_most=0.25), "**missed**"),
        (Target("", "", 39, AG_UI, 10, at_least=4), "**missed**"),
        (Target("", "ms", 0.1, AG_UI, None, at_most=0.25), ""),
        (Target("", "", 1, at_most=0), "**missed**"),
    ],
)
def test_a_target_is_met_only_by_its_own_figures(row, verdict):
    assert row.cells[-1] == verdict


def test_saving_keeps_other_measures_only_from_the_same_machine(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text(results.PAGE.read_text())
    for name, path in {"PAGE": page, "CHART": tmp_path / "c.svg", "RESULTS": tmp_path / "r.json"}.items():
        monkeypatch.setattr(results, name, path)

    def save_on(hardware, name, row):
        monkeypatch.setattr(results, "environment", lambda: {"hardware": hardware, "versions": {}})
        results.save(name, [row])
        return page.read_text()

    save_on("one", "burst", Target("First", "ms", 12.5, AG_UI, 50.0, 0.25))
    assert "| First " in save_on("one", "wsgi", Timing("Second", "small", 1, 2))
    assert "12.5 ms" in results.CHART.read_text()
    assert "| First " not in save_on("another", "wsgi", Timing("Second", "small", 1, 2))
