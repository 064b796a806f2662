"""The checks that files and sheets share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import PurePosixPath
from zipfile import ZipFile

from ..document import Unreadable

MOST_FILE_BYTES = 20 * 2**20
MOST_CHARACTERS = 2_000_000
_MOST_XML_BYTES = 40 * 2**20
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the wrapper of a new file with a password


def checked_suffix(name: str, data: bytes, suffixes: Sequence[str], advice: Mapping[str, str]) -> str:
    """Returns a file's suffix, if it has one of these and a size that can be read."""
    suffix = PurePosixPath(name.strip()).suffix.lower()
    if suffix not in suffixes:
        raise Unreadable(
            advice.get(suffix) or f"Only these can be read: {', '.join(suffixes)}. Save it as one."
        )
    if not data:
        raise Unreadable("The file is empty. Save it again.")
    if len(data) > MOST_FILE_BYTES:
        raise Unreadable(
            f"It is larger than {MOST_FILE_BYTES // 2**20} MB. Split it, or save it without its pictures."
        )
    return suffix


def check_length(characters: int) -> None:
    if characters > MOST_CHARACTERS:
        raise Unreadable(f"It has more than {MOST_CHARACTERS:,} characters of text. Split it.")


def decoded(data: bytes, fix: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"Line {line} is not text in the UTF-8 encoding. {fix}") from None
    if "\0" in text:
        raise Unreadable(f"It is not text in the UTF-8 encoding. {fix}")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def office_file(data: bytes, suffix: str, program: str) -> Iterator[ZipFile]:
    """Opens a Word or Excel file, and takes a library's failure inside the block for damage."""
    if data.startswith(_OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable(f"It is encrypted. Remove its password in {program}, and save it again.")
        raise Unreadable(f"It is in {program}'s old format, despite its name. Save it again as {suffix}.")
    try:
        with ZipFile(BytesIO(data)) as archive:
            # `zipfile` unpacks no more than the size that a part states.
            parts = [each for each in archive.infolist() if each.filename.endswith((".xml", ".rels"))]
            if sum(each.file_size for each in parts) > _MOST_XML_BYTES:
                raise Unreadable(f"It unpacks to more than {_MOST_XML_BYTES // 2**20} MB. Split it.")
            yield archive
    except (Unreadable, MemoryError, ImportError):
        raise
    except Exception:
        raise Unreadable(
            f"It is damaged, or not really a {suffix} file. Save it again from {program}, as {suffix}."
        ) from None
