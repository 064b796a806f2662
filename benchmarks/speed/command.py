"""Times masheev-django beside django-ag-ui and django-ai-assistant."""

import argparse
import asyncio
import resource
import signal
import sys
import time
import traceback

from scripts.environment import ROOT

from .bench import Bench
from .measures import MEASURES
from .profiling import Profile
from .results import save
from .rows import Target, Timing, table

PROFILES = ROOT / ".cache" / "profiles"


def measure_names(text):
    names = [name.strip().lower().replace("_", "-") for name in text.split(",")]
    if unknown := [name for name in names if name not in MEASURES]:
        raise argparse.ArgumentTypeError(f"no measure {unknown[0]!r}; use {', '.join(MEASURES)}")
    return names


def read_options():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", type=measure_names, metavar="NAME[,NAME]", help=", ".join(MEASURES))
    parser.add_argument("--quick", action="store_true", help="one round, and smaller inputs")
    parser.add_argument("--no-peers", action="store_true", help="leave the peers out")
    parser.add_argument("--profile", action="store_true", help="print where our server spends its CPU")
    parser.add_argument("--save", action="store_true", help="update the docs, as a whole run always does")
    options = parser.parse_args()
    partial = options.quick or options.no_peers or options.profile
    if options.save and partial:
        parser.error("--save needs full figures: leave out --quick, --no-peers and --profile")
    options.save |= not (partial or options.only)
    return options


async def run(options):
    """Returns the names of the measures that failed."""
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    rows, failed = [], []
    async with Bench(quick=options.quick, peers=not options.no_peers) as bench:
        for name in options.only or MEASURES:
            started = time.monotonic()
            if options.profile:
                PROFILES.mkdir(parents=True, exist_ok=True)
                bench.profile = Profile(PROFILES / f"{name}.pstats")
            try:
                measured = await MEASURES[name](bench)
            except Exception:
                traceback.print_exc()
                failed.append(name)
                continue
            print(f"{name} took {time.monotonic() - started:.0f} s")
            for row in measured:
                print(" ", " | ".join(filter(None, row.cells)), flush=True)
            if bench.profile:
                print(bench.profile.report())
            if options.save:
                save(name, measured)
            rows += measured
    print(f"\n{table(Target, rows)}\n{table(Timing, rows)}".rstrip())
    return failed


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if failures := asyncio.run(run(read_options())):
        sys.exit(f"Failed: {', '.join(failures)}")
