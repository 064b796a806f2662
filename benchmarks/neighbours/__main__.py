"""python -m benchmarks.neighbours: exits with 1 if a target was missed, and then keeps the servers' logs."""

import argparse
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from tests.support.site_server import ROOT
from tests.support.waiting import wait_until

from ..logs import run_keeping_logs
from . import __doc__ as purpose
from . import stranger
from .deployments import Daphne, Gunicorn, peak_megabytes
from .model import Model
from .neighbours import HOST_FAILED, NEIGHBOURS

DEPLOYMENTS = {each.name: each for each in (Daphne, Gunicorn)}
QUIET = "quiet"
MOST_SLOWDOWN = 2
MOST_MEGABYTES = 400
COLUMNS = ["neighbour", "turn, p95", "page, p95", "turns, pages", "slowest", "failures", "peak memory"]
COLUMNS += ["targets", "the neighbour's outcomes"]


class Measure(NamedTuple):
    chat: stranger.Timings
    page: stranger.Timings
    megabytes: float
    outcomes: Counter  # the neighbour's own

    @property
    def failures(self):
        return Counter(
            [*self.chat.failures, *self.page.failures, *[HOST_FAILED] * self.outcomes[HOST_FAILED]]
        )

    def slowdowns(self, quiet):
        return self.chat.p95_ms / quiet.chat.p95_ms, self.page.p95_ms / quiet.page.p95_ms

    def meets_targets(self, quiet):
        is_quick = max(self.slowdowns(quiet)) <= MOST_SLOWDOWN
        return is_quick and not self.failures and self.megabytes < MOST_MEGABYTES


def parse_arguments():
    listing = "\n".join(f"  {name:18} {each.__doc__}" for name, each in NEIGHBOURS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks.neighbours",
        description=purpose,
        epilog=f"neighbours:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--only", nargs="+", choices=NEIGHBOURS, default=[*NEIGHBOURS], metavar="NEIGHBOUR")
    parser.add_argument("--on", nargs="+", choices=DEPLOYMENTS, default=[*DEPLOYMENTS])
    parser.add_argument("--seconds", type=float, default=15, help="how long the stranger stays beside each")
    parser.add_argument("--logs", type=Path, help="a folder for the logs and the SQLite files")
    return parser.parse_args()


@contextmanager
def running_neighbour(name, server, notes):
    command = [sys.executable, "-m", "benchmarks.neighbours.neighbours", name, server.url]
    with notes.open("w") as output, subprocess.Popen(command, cwd=ROOT, stdout=output) as process:
        try:
            wait_until(lambda: notes.read_text() or process.poll() is not None, timeout=90)
            yield
            if process.poll() is not None:
                sys.exit(f"The neighbour {name} broke down. The server's log is {server.log_path}")
        finally:
            process.kill()


def measure(deployment, name, seconds):
    with deployment.new_server(name) as server:
        stranger.warm_up(server.url, deployment.processes)
        (notes := server.directory / "neighbour.txt").touch()
        with nullcontext() if name == QUIET else running_neighbour(name, server, notes):
            chat, page = stranger.visit(server.url, seconds)
        return Measure(chat, page, peak_megabytes(server), Counter(notes.read_text().splitlines()))


def row(name, measured, quiet):
    def tally(counts):
        return ", ".join(f"{count} × {outcome}" for outcome, count in counts.most_common()) or "none"

    times = zip((measured.chat, measured.page), measured.slowdowns(quiet), strict=True)
    cells = [
        name,
        *(f"{each.p95_ms:.0f} ms, {ratio:.1f}×" for each, ratio in times),
        f"{len(measured.chat.seconds)}, {len(measured.page.seconds)}",
        f"{max(measured.chat.seconds + measured.page.seconds) * 1000:.0f} ms",
        tally(measured.failures),
        f"{measured.megabytes:.0f} MB",
        "met" if measured.meets_targets(quiet) else "**missed**",
        tally(measured.outcomes),
    ]
    return f"| {' | '.join(cells)} |"


def run(deployment, options):
    """Prints one deployment's table, and says whether every target was met."""
    deployment.prepare()
    print(f"\n{deployment.title}\n")
    print(f"| {' | '.join(COLUMNS)} |", "|---" * len(COLUMNS) + "|", sep="\n")
    names = [name for name in options.only if NEIGHBOURS[name].only_on in (None, deployment.name)]
    measures, met = {}, True
    for name in names:
        baseline = NEIGHBOURS[name].baseline or QUIET
        for each in (baseline, name):
            if each not in measures:
                measures[each] = measure(deployment, each, options.seconds)
                print(row(each, measures[each], measures[baseline]), flush=True)
                met &= measures[each].meets_targets(measures[baseline])
    return met


def main(options, directory):
    started, met = time.monotonic(), True
    with Model(directory) as model:
        for name in dict.fromkeys(options.on):
            with DEPLOYMENTS[name](directory, model) as deployment:
                met &= run(deployment, options)
    print(f"\nIt took {time.monotonic() - started:.0f} s.")
    return met


if __name__ == "__main__":
    run_keeping_logs("neighbours", main, parse_arguments())
