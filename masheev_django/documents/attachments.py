"""Finds out what a visitor's file is, and reads it. Run `read_attachment` through `isolated_file`."""

import codecs
import math
import re
import time
from base64 import b64encode
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

TEXT_SUFFIXES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".log")
MOST_CHARACTERS = 200_000
_TEXT_SECONDS = 3  # of processor time, after which a PDF's later pages are left unread
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1....(....){0,5}avif)",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "PDF": rb"%PDF-",
}


def file_format(start: bytes, suffix: str) -> str | None:
    """Goes by a file's first kilobyte. Only text, which has no signature, must also be named as such."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    if suffix == ".pdf" and b"%PDF-" in start:  # readers allow other bytes before it
        return "PDF"
    return "TEXT" if suffix in (*TEXT_SUFFIXES, "") else None


def read_attachment(file: IO[bytes], found_format: str, most_pixels: int | None) -> dict[str, Any]:
    """Returns an `Attachment`'s fields, and for an image its new `data` in base64. Or else `refused`."""
    if found_format == "TEXT":
        return _read_text(file)
    if found_format == "PDF":
        return _read_pdf(file)
    return _read_image(file, found_format, most_pixels or math.inf)


def _read_image(file: IO[bytes], image_format: str, most_pixels: float) -> dict[str, Any]:
    images = import_module(".formats.images", __package__)  # the serving process never loads Pillow
    try:
        scaled = images.scaled_image(file, image_format, most_pixels)
    except images.TooManyPixels:
        return {"refused": "image_too_large"}
    except (MemoryError, ImportError):
        raise
    except Exception:
        return {"refused": "file_unreadable"}
    return {**scaled._asdict(), "data": b64encode(scaled.data).decode()}


def _read_pdf(file: IO[bytes]) -> dict[str, Any]:
    import pypdfium2

    try:
        pdf = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return {"refused": "file_encrypted" if is_locked else "file_unreadable"}
    text, pages_read = "", 0
    for index in range(len(pdf)):
        if len(text) > MOST_CHARACTERS or time.process_time() > _TEXT_SECONDS:
            break
        with suppress(pypdfium2.PdfiumError):
            page = pdf[index]
            if written := page.get_textpage().get_text_bounded().strip():
                text += f"[Page {index + 1}]\n{written}\n"
            page.close()
            pages_read += 1
    return {"media_type": "application/pdf", "pages": len(pdf), **_kept(text, pages_read < len(pdf))}


def _read_text(file: IO[bytes]) -> dict[str, Any]:
    start = file.read(MOST_CHARACTERS * 4)
    has_more = bool(file.read(1))
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(start, final=not has_more)
    except UnicodeDecodeError:
        return {"refused": "text_not_utf8"}
    if "\0" in text:  # as in UTF-16, or in a file that is no text at all
        return {"refused": "text_not_utf8"}
    return (
        {"media_type": "text/plain", **_kept(text, has_more)} if text.strip() else {"refused": "empty_file"}
    )


def _kept(text: str, has_more: bool) -> dict[str, Any]:
    text = text.replace("\r\n", "\n").replace("\r", "\n").strip()
    return {"text": text[:MOST_CHARACTERS], "text_is_partial": has_more or len(text) > MOST_CHARACTERS}
