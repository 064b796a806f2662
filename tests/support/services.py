"""Throwaway PostgreSQL and Redis servers. Use each as a context manager."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .process import Process


def find_program(name, *also_in):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, also_in)]))
    if not found:
        raise FileNotFoundError(f"{name} is not installed; scripts/test installs it or says how to.")
    return Path(found)


class _Service(Process):
    def __init__(self):
        # Not under pytest's directory, which other users cannot enter.
        super().__init__(Path(tempfile.mkdtemp(prefix="masheev-test-")))

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.directory)


class Redis(_Service):
    def __init__(self):
        super().__init__()
        self.command = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        self.command += ["--save", "", "--dir", self.directory]
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.channel_layers = {
            "default": {
                "BACKEND": "channels_redis.core.RedisChannelLayer",
                "CONFIG": {"hosts": [{"address": self.url, "socket_timeout": None}]},
            }
        }


class PostgreSQL(_Service):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def __init__(self):
        super().__init__()
        # Debian keeps the server's programs off PATH.
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.bin = find_program("initdb", *versions).resolve().parent
        self.options = {"cwd": self.directory}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.directory, "nobody")
            self.options["user"] = "nobody"
        data = self.directory / "data"
        initdb = [self.bin / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8"]
        subprocess.run(
            [*initdb, "--no-locale", "--no-sync"], check=True, stdout=subprocess.DEVNULL, **self.options
        )
        self.command = [
            self.bin / "postgres",
            "-D",
            data,
            "-F",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        self.database = {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": "postgres",
            "USER": "postgres",
            "HOST": "127.0.0.1",
            "PORT": self.port,
        }

    def is_ready(self):
        probe = [self.bin / "pg_isready", "-q", "-U", "postgres", "-h", "127.0.0.1", "-p", str(self.port)]
        return subprocess.run(probe).returncode == 0

    def kill(self):
        """Crashes it. Its children leave its process group, so it is asked to take them along."""
        if self.running:
            self.send_signal(signal.SIGQUIT)
            self.process.wait()
