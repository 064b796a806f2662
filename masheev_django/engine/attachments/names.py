"""Gives files names that are safe to show and to save under."""

import re
import unicodedata
from collections.abc import Container
from itertools import count
from pathlib import PurePosixPath

from ...documents.attachments import TEXT_SUFFIXES

_LONGEST_STEM = 80
_SUFFIXES = {
    "image/jpeg": (".jpg", ".jpeg"),
    "image/png": (".png",),
    "application/pdf": (".pdf",),
    "text/plain": TEXT_SUFFIXES,
}
_JOINERS = "\u200c\u200d"  # which Persian and emoji need


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(name.strip().replace("\\", "/").rpartition("/")[2])


def suffix_of(name: str) -> str:
    return _path(name).suffix.lower()


def safe_name(name: str, media_type: str) -> str:
    """Drops folders and hidden characters, and makes the suffix say what the file now is."""
    stem = unicodedata.normalize("NFC", _path(name).stem[: _LONGEST_STEM * 2])
    stem = "".join(char if char.isprintable() or char in _JOINERS else " " for char in stem)
    stem = " ".join(re.sub(r'[<>:"|?*⟦⟧〚〛]', " ", stem).split())[:_LONGEST_STEM].strip(". ")
    suffix, allowed = suffix_of(name), _SUFFIXES[media_type]
    return f"{stem or 'file'}{suffix if suffix in allowed else allowed[0]}"


def unused_name(name: str, taken: Container[str]) -> str:
    """Phones and clipboards give every picture the same name."""
    path = PurePosixPath(name)
    numbered = (f"{path.stem}-{number}{path.suffix}" for number in count(2))
    return next(each for each in numbered if each not in taken) if name in taken else name
