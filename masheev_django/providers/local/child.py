"""Starts the worker, and talks to it."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..base import ProviderError

_ENVIRONMENT = {
    "RUST_LOG": "off",
    "MISTRALRS_ISQ_SINGLETHREAD": "1",  # quantises one layer at a time, in far less memory
    "CANDLE_BARRIER_POOL_SPIN_LIMIT": "2000",  # threads that spin for longer starve a busy machine
}


def start(*arguments: str | Path, **pipes: Any) -> "subprocess.Popen[str]":
    command = [sys.executable, "-P", Path(__file__).with_name("worker.py"), *arguments]
    return subprocess.Popen(command, env={**_ENVIRONMENT, **os.environ}, text=True, errors="replace", **pipes)


class Child:
    """Serves one folder's model. It starts when first asked, and again after it has ended."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process: subprocess.Popen[str] | None = None

    def ask(self, *message: Any) -> dict[str, Any]:
        if self._process is None:
            self._process = start("serve", self._folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        try:
            print(json.dumps(message), file=self._process.stdin, flush=True)
            answer: dict[str, Any] = json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            self.end()
            raise ProviderError("unavailable", "the local model's process ended; is memory short?") from None
        if "error" in answer:
            raise ProviderError("rejected", f"the local model failed: {answer['error'][:500]}")
        return answer

    def end(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()
