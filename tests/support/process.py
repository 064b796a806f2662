"""A server that runs as a child process."""

import os
import signal
import socket
import subprocess
from contextlib import suppress

from .waiting import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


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
        with socket.socket() as probe:
            # While nothing listens, the system may give the probe this very port and connect it to itself.
            return probe.connect_ex(("127.0.0.1", self.port)) == 0 and probe.getsockname()[1] != self.port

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
