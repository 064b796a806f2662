"""Reads a PDF's text as Markdown, taking larger and bolder lines for headings."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from ctypes import create_string_buffer
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ..document import Unreadable
from .markdown import escaped
from .uploads import check_length

MOST_PDF_PAGES = 1_000
_FEW_CHARACTERS = 100  # such as the stamp or the page number that a scanner adds
_LONGEST_HEADING = 150
_LINE = re.compile(r"[^\r\n]+")
_BULLET = re.compile("^(?:[•◦▪‣●○■\ue000-\uf8ff] ?|[–*-] )")
_UNMAPPED = re.compile(
    "[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]"
)  # glyphs whose letters the font does not name
_SHAPED = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fdf]+")  # ligatures, Arabic's forms, and radicals
_RIGHT_TO_LEFT = re.compile("[\u0590-\u06ff\ufb1d-\ufefc]")
_BEFORE_LAM = re.compile("[\u0622-\u0643\u0645-\u064a]\u0644")
_PAGE_NUMBER = re.compile(
    r"\W*(?i:page|seite|página|صفحة|第|p|s)?\W*(\d{1,4})(?: ?(?:/|[^\W\d]{1,3}) ?\d*)?\W*"
)
_SPACES = re.compile(r"(?<=\S) +(?=\S)")
_ITEM_MARK = re.compile(r"\W*(?:\d+[.)]|\d+(?:\.\d+)+\.?|[a-zA-Z][.)])?|\d")


@dataclass(slots=True)
class _Line:
    text: str
    size: float = 0
    is_bold: bool = False
    top: float = 0  # of its first letter, from the foot of the page
    bottom: float = 0  # of its last


def read_pdf(data: bytes) -> tuple[str, list[int]]:
    """Returns the text, and the numbers of the pages whose content could not be read."""
    import pypdfium2

    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("It is encrypted. Save a copy without the password.") from None
        raise Unreadable("It is damaged, or not really a PDF. Export it again.") from None
    if len(pdf) > MOST_PDF_PAGES:
        raise Unreadable(f"It has more than {MOST_PDF_PAGES:,} pages. Split it.")
    pages: list[list[_Line]] = []
    unread: list[int] = []
    characters = 0
    for number in range(1, len(pdf) + 1):
        try:
            page = pdf[number - 1]
            letters = page.get_textpage()
        except pypdfium2.PdfiumError:
            raise Unreadable(f"Page {number} is damaged. Export the PDF again.") from None
        check_length(characters := characters + letters.count_chars())
        lines = list(_lines(letters))
        text = "".join(line.text for line in lines).replace(" ", "")
        if len(_UNMAPPED.findall(text)) > len(text) / 3:
            lines = []
        if (text and not lines) or (len(text) < _FEW_CHARACTERS and _is_a_picture(page, has_text=bool(text))):
            unread.append(number)
        pages.append(lines)
        page.close()
    if unread and not any(lines for number, lines in enumerate(pages, 1) if number not in unread):
        raise Unreadable(
            "It is scanned, or its letters are stored as shapes, so it has no text to read. Run text"
            " recognition (OCR) on it, or upload the file that it was made from."
        )
    _drop_running_lines(pages)
    for number in unread:
        pages[number - 1].append(_Line(f"(Page {number} is a picture, which could not be read.)"))
    return _markdown(pages), unread


def _lines(letters: Any) -> Iterator[_Line]:
    from pypdfium2 import raw

    matrix, font = raw.FS_MATRIX(), create_string_buffer(200)

    def look(index: int) -> tuple[float, bool]:
        raw.FPDFText_GetMatrix(letters, index, matrix)
        size = raw.FPDFText_GetFontSize(letters, index) * math.hypot(matrix.c, matrix.d)
        font.value = b""
        raw.FPDFText_GetFontInfo(letters, index, font, len(font), None)
        return round(size * 2) / 2, bool(re.search(b"bold|black|cmbx|-medi$", font.value.lower()))

    # Letter by letter, since `get_text_range` leaves some out, and its positions would not be PDFium's.
    codes = (raw.FPDFText_GetUnicode(letters, index) for index in range(letters.count_chars()))
    page = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)

    def in_reading_order(found: re.Match[str]) -> str:
        """PDFium turns Arabic round letter by letter, and so also the letters that share one glyph."""
        is_one_glyph = letters.get_charbox(found.start()) == letters.get_charbox(found.start() + 1)
        return found[0][::-1] if is_one_glyph else found[0]

    page = _BEFORE_LAM.sub(in_reading_order, page)
    for found in _LINE.finditer(page):
        if not (written := found[0]).strip():
            continue
        first, last = found.end() - len(written.lstrip()), found.start() + len(written.rstrip()) - 1
        (size, is_bold), (last_size, ends_bold) = look(first), look(last)
        for space in reversed(list(_SPACES.finditer(written))):
            before, after = (
                letters.get_charbox(found.start() + at) for at in (space.start() - 1, space.end())
            )
            is_wide = after[0] - before[2] > size * 1.5 and not _RIGHT_TO_LEFT.search(written)
            if is_wide and not _ITEM_MARK.fullmatch(written, 0, space.start()):  # between a table's cells
                written = f"{written[: space.start()]} | {written[space.end() :]}"
        text = written.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = re.sub(
            r"(?<=\w)\x02(?=(\w))", lambda after: "" if after[1].islower() else "-", text
        )  # a hyphen
        text = _SHAPED.sub(lambda shaped: unicodedata.normalize("NFKC", shaped[0]), text)
        yield _Line(
            _BULLET.sub("- ", " ".join(text.split())),
            min(size, last_size),
            is_bold and ends_bold,
            letters.get_charbox(first, loose=True)[3],
            letters.get_charbox(last, loose=True)[1],
        )


def _is_a_picture(page: Any, *, has_text: bool) -> bool:
    """Tells a scan, or a page of letters that are drawn as shapes, from one that is about blank."""
    from pypdfium2 import raw

    area, strokes = 0.0, 0
    for each in page.get_objects():
        if each.type == raw.FPDF_PAGEOBJ_IMAGE:
            while each.container:  # inside a form, its bounds are not in the page's units
                each = each.container
            left, bottom, right, top = each.get_bounds()
            area += (right - left) * (top - bottom)
        elif each.type == raw.FPDF_PAGEOBJ_PATH:
            strokes += raw.FPDFPath_CountSegments(each)
    return bool(area > math.prod(page.get_size()) * (0.4 if has_text else 0.05) or strokes > 1000)


def _drop_running_lines(pages: list[list[_Line]]) -> None:
    """Drops page numbers, and all but the first of a header or footer that most pages repeat."""
    edges = [
        [line for line in lines if min(highest - line.top, line.top - lowest) < 1]
        for lines in pages
        for lowest, *_, highest in [sorted([line.top for line in lines] * 2 or [0, 0])]
    ]

    def key(number: int, line: _Line) -> tuple[str | int, int]:
        counted = _PAGE_NUMBER.fullmatch(line.text[:40])
        text = re.sub(rf"(?<!\d){number}(?!\d)", "", line.text, count=1)
        text = text if len(text) > 12 else line.text  # "Step 2" may well be on the second page
        return int(counted[1]) - number if counted else text, round(line.top / 4)

    counts = Counter(key(number, line) for number, lines in enumerate(edges, 1) for line in lines)
    seen: set[tuple[str | int, int]] = set()
    for number, (lines, edge) in enumerate(zip(pages, edges, strict=True), 1):
        dropped = set()
        for line in edge:
            each = key(number, line)
            if counts[each] > max(2, len(pages) / 2) and (each in seen or isinstance(each[0], int)):
                dropped.add(id(line))
            seen.add(each)
        lines[:] = [line for line in lines if id(line) not in dropped]


def _markdown(pages: list[list[_Line]]) -> str:
    looks = Counter[tuple[float, bool]]()
    for lines in pages:
        for line in lines:
            looks[line.size, line.is_bold] += len(line.text) if line.size else 0
    usual_size, usually_bold = looks.most_common(1)[0][0] if looks else (0, False)
    blocks = [block for lines in pages for block in _blocks(lines)]

    def is_heading(block: list[_Line]) -> bool:
        first, text = block[0], " ".join(line.text for line in block)
        is_bolder = first.is_bold and not usually_bold and first.size >= usual_size
        return (
            (first.size > usual_size * 1.12 or (is_bolder and not text.endswith(".") and " | " not in text))
            and len(text) <= _LONGEST_HEADING
            and len(block) <= 3
            and any(map(str.isalpha, text))
            and not text.startswith("- ")
        )

    sizes = sorted({block[0].size for block in blocks if is_heading(block)}, reverse=True)
    levels = {size: min(level, 4) for level, size in enumerate(sizes, 1)}
    written = (
        f"{'#' * levels[block[0].size]} {' '.join(line.text for line in block)}"
        if is_heading(block)
        else "\n".join(escaped(line.text) for line in block)
        for block in blocks
    )
    return _UNMAPPED.sub("", "\n\n".join(written))


def _blocks(lines: list[_Line]) -> Iterator[list[_Line]]:
    """Groups a page's lines into paragraphs, which end at a gap or where the letters change."""
    block: list[_Line] = []
    gaps = sorted(max(above.bottom - line.top, 0) for above, line in pairwise(lines))
    usual_gap = gaps[len(gaps) // 4] if gaps else 0
    for line in lines:
        if block and (
            abs(line.size - block[-1].size) > 0.5
            or line.is_bold != block[-1].is_bold
            or block[-1].bottom - line.top > min(usual_gap, line.size) + line.size * 0.3
        ):
            yield block
            block = []
        block.append(line)
    if block:
        yield block
