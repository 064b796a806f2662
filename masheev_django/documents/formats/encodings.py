"""Decodes a text file in whatever encoding its program saved it."""

import codecs
import re

_MARKED = (  # UTF-32's first mark starts with UTF-16's
    ("utf-32", (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)),
    ("utf-16", (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)),
    ("utf-8-sig", (codecs.BOM_UTF8,)),
)
# Windows' code pages for Cyrillic, Greek, Hebrew, Arabic, Thai, Japanese, Chinese and Korean.
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp950", "cp949"]
_PADDING = re.compile(r"\x00{256,}|\x1a\Z")  # left by a crash or a rotated log, and DOS's end of file
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROL = 0.05  # of the characters. Compressed data has twice as many.


def decoded_text(data: bytes, *, is_whole: bool) -> str | None:
    """Returns `None` if it is not text. Unless the file `is_whole`, it may end in mid-character."""
    decoder = codecs.getincrementaldecoder(_encoding(data))(errors="replace")
    text = _PADDING.sub("", decoder.decode(data, final=is_whole))
    kept = _CONTROL.sub("", text)
    return kept if len(text) - len(kept) <= len(text) * _MOST_CONTROL else None


def _encoding(data: bytes) -> str:
    for name, marks in _MARKED:
        if data.startswith(marks):
            return name
    even, odd = data[::2].count(0), data[1::2].count(0)
    if abs(even - odd) > len(data) / 4:  # half of each ASCII character is zero
        return "utf-16-be" if even > odd else "utf-16-le"
    high_bytes = len(data) - len(data.decode("ascii", errors="ignore"))
    stray_bytes = len(data) - len(data.decode(errors="ignore").encode())
    if stray_bytes <= high_bytes / 4:
        return "utf-8"
    # In Latin script such bytes stand among plain letters. There the detector often gets French wrong.
    in_words = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", data)))
    return (_other_script(data) if in_words > high_bytes / 3 else None) or "cp1252"


def _other_script(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    whole_lines = data[: data.rfind(b"\n") + 1]  # it rules out an encoding in which a character is cut
    for sample in filter(None, (data, whole_lines)):
        if best := from_bytes(sample, cp_isolation=_OTHER_SCRIPTS).best():
            return best.encoding
    return None
