"""Reads an uploaded file in a process of its own, so that no file can stall or exhaust the site's."""

import json
import os
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from ...text import storable_json
from ..document import Unreadable

T = TypeVar("T")

MOST_MEMORY = 2**30
MOST_CPU_SECONDS = 20
_MOST_SECONDS = 60  # on a busy machine, and where the system has no limit on CPU

_TOO_COMPLEX = (
    "Reading it needs more than {}. Split it into smaller files, or save it again in a simpler form."
)
_START = f"import sys; sys.path[:] = sys.argv[6:]; from {__name__} import serve; serve(*sys.argv[1:6])"


def isolated(read: Callable[[bytes], T], data: bytes) -> T:
    """Returns `read(data)`, which must be plain JSON. `read` must be importable without Django."""
    return _run(read, None, input=data)


def isolated_file(read: Callable[..., T], file: IO[bytes], *more: Any) -> T:
    """Returns `read(file, *more)` in the same way, for a file on disk, which is never held in memory."""
    return _run(read, more, stdin=file)


def _run(read: Callable[..., T], more: tuple[Any, ...] | None, **source: Any) -> T:
    arguments = [read.__module__, read.__name__, json.dumps(more), str(MOST_MEMORY), str(MOST_CPU_SECONDS)]
    try:
        done = subprocess.run(
            [_python(), "-P", "-c", _START, *arguments, *map(str, sys.path)],
            **source,
            capture_output=True,
            timeout=_MOST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Unreadable(_TOO_COMPLEX.format(f"{_MOST_SECONDS} seconds")) from None
    except OSError as error:
        raise Unreadable(f"The server could not start Python to read it: {error}.") from None
    if done.returncode < 0:
        if -done.returncode == signal.SIGXCPU:
            raise Unreadable(_TOO_COMPLEX.format(f"{MOST_CPU_SECONDS} seconds"))
        # Native code aborts when it is refused memory.
        raise Unreadable(_TOO_COMPLEX.format(f"{MOST_MEMORY // 2**20} MB of memory, or it is damaged"))
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise Unreadable(f"Its reader failed with “{cause}”. Save it again, or in another format.")
    answer = storable_json(json.loads(done.stdout.splitlines()[-1]))
    if "problem" in answer:
        raise Unreadable(answer["problem"])
    return cast(T, answer["result"])


def serve(module: str, name: str, more: str, memory: str, seconds: str) -> None:
    """Is what the other process runs."""
    if sys.platform != "win32":
        import resource

        os.nice(10)  # the site's pages come first
        for kind, most in (
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_CPU, int(seconds)),
            (resource.RLIMIT_AS, int(memory)),
        ):
            with suppress(ValueError, OSError):  # the site has a lower limit, or macOS has none
                resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))
    warnings.simplefilter("ignore")
    sys.modules["numpy"] = None  # type: ignore[assignment]  # openpyxl would load it, and its threads' memory
    answer: dict[str, Any]
    try:
        read, file = getattr(import_module(module), name), sys.stdin.buffer
        if (arguments := json.loads(more)) is None:
            answer = {"result": read(file.read())}
        else:
            file.seek(0)
            answer = {"result": read(file, *arguments)}
    except Unreadable as error:
        answer = {"problem": str(error)}
    except MemoryError:
        answer = {"problem": _TOO_COMPLEX.format(f"{int(memory) // 2**20} MB of memory")}
    except ModuleNotFoundError as error:
        answer = {
            "problem": f"Reading this kind of file needs {error.name}. Install it on the server with:"
            ' pip install "masheev-django[knowledge]"'
        }
    print(f"\n{json.dumps(answer)}")


def _python() -> str:
    """Under uWSGI or mod_wsgi, `sys.executable` is the web server."""
    if Path(sys.executable or "").name.lower().startswith(("python", "pypy")):
        return sys.executable
    return str(Path(sys.prefix, "bin", "python{}.{}".format(*sys.version_info)))
