"""Gives a benchmark a folder for its servers' logs, which is kept only if the run fails."""

import shutil
import signal
import sys
import tempfile
from pathlib import Path


def run_keeping_logs(name, main, options):
    """Calls `main(options, directory)`, and exits with 1 unless that returns true."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=f"masheev-{name}-", dir=options.logs))
    if not main(options, directory):
        print(f"\nThe logs are in {directory}")
        sys.exit(1)
    shutil.rmtree(directory)
