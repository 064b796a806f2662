"""SIGUSR1 starts a CPU profile of all threads, and SIGUSR2 writes it to the working directory."""

import signal
from pathlib import Path

FILE_NAME = "profile.pstats"


def listen():
    signal.signal(signal.SIGUSR1, _start)
    signal.signal(signal.SIGUSR2, _stop)


def _start(*details):
    import yappi

    yappi.start(builtins=True)


def _stop(*details):
    import yappi

    yappi.stop()
    yappi.get_func_stats().save("unfinished.pstats", type="pstat")
    yappi.clear_stats()
    Path("unfinished.pstats").rename(FILE_NAME)
