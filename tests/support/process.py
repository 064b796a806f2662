"""A server that runs as a child process."""

import os
import signal
import socket
import subprocess
from contextlib import suppress

import psutil

from .waiting import wait_until


def free_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]


class Process:
    """Keeps its port, directory and log across restarts. Subclasses set `command` and `options`."""

    stop_signal = signal.SIGTERM

    def __init__(self, directory):
        self.directory = directory
        self.port = free_port()
        self.log_path = directory / "server.log"
        self.command = []
        self.options = {}
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def is_ready(self):
        """Whether this very process listens. A connection to its port may succeed before it has started."""
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.process.pid)
            return any(
                each.status == psutil.CONN_LISTEN and each.laddr.port == self.port
                for process in (parent, *parent.children(recursive=True))
                for each in process.net_connections("tcp")
            )
        return False

    def takes_connections(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, start_new_session=True, **self.options
            )
        try:
            wait_until(lambda: not self.running or self.is_ready(), timeout=90)
            assert self.running, f"{self.command} ended:\n{self.log}"
        except BaseException:
            self.kill()
            raise
        return self

    def send_signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        """Asks it to shut down, and waits."""
        self.send_signal(self.stop_signal)
        self.process.wait(60)

    def kill(self):
        """`kill -9`, workers included."""
        if self.running:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def restart(self):
        self.kill()
        return self.start()
