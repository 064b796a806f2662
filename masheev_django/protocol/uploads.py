"""What Python code may give as a file to upload."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOBase
from os import PathLike
from pathlib import Path
from typing import IO

from ..errors import BadInput

FileSource = str | PathLike[str] | bytes | IO[bytes]


@contextmanager
def opened(file: FileSource, name: str = "") -> Iterator[tuple[str, IO[bytes]]]:
    """Gives a file's name and content. A file that was open already is read from its start, and left open."""
    if isinstance(file, str | PathLike):
        with Path(file).open("rb") as source:
            yield name or Path(file).name, source
    elif isinstance(file, bytes):
        yield name or "file", BytesIO(file)
    elif isinstance(file, TextIOBase) or not hasattr(file, "read"):
        raise BadInput("invalid_request", "A file must be a path, bytes, or a file opened in the mode 'rb'.")
    else:
        if file.seekable():
            file.seek(0)
        own_name = getattr(file, "name", None)
        yield name or (Path(own_name).name if isinstance(own_name, str) else "file"), file
