"""An uploaded file gives its title and text, or a message that names the cause."""

import sys

import pytest

from masheev_django.documents.document import Unreadable
from masheev_django.documents.files import MOST_FILE_BYTES, PartlyRead, read_file
from masheev_django.documents.formats import isolation

from .samples import PICTURE, docx, line, paragraph, pdf, zipped

TEXT = "You have 45 days to send an item back."
LOCK = b"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >>" % (
    b"o" * 32,
    b"u" * 32,
)
OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def read(name, data):
    document = read_file(name, data)
    return document.title, document.text


def test_a_pdfs_larger_and_bolder_lines_are_headings():
    page = (
        line("Returns", 750, 20) + line(TEXT, 720) + line("Postage is com-", 708) + line("pletely free.", 696)
    )
    page += line("# 1 in Europe", 660) + line("Swaps", 630, font="Bold") + line("• Any size", 610)
    assert read("a.PDF", pdf(page)) == (
        "Returns",
        f"# Returns\n\n{TEXT}\nPostage is completely free.\n\n\\# 1 in Europe\n\n## Swaps\n\n- Any size",
    )


def test_a_pdfs_header_is_read_once_and_its_page_numbers_never():
    pages = [line("Acme Ltd", 780) + line(f"Part {n}", 700) + line(f"Page {n} of 3", 20) for n in (1, 2, 3)]
    assert read("Our_terms.pdf", pdf(*pages)) == ("Our terms", "Acme Ltd\n\nPart 1\n\nPart 2\n\nPart 3")


def test_a_pdfs_table_keeps_its_cells_apart():
    rows = b"BT /Bold 10 Tf 50 700 Td (Zone) Tj 200 0 Td (Price) Tj /Plain 10 Tf -200 -12 Td (Rest of EU) Tj"
    assert (
        read("a.pdf", pdf(rows + b" 200 0 Td (9 euros) Tj ET"))[1] == "Zone | Price\n\nRest of EU | 9 euros"
    )


def test_arabic_letters_that_share_a_glyph_keep_their_order():
    letters = b"<61> <0645> <62> <06440627> <63> <0633>"
    assert read("a.pdf", pdf(line("abc", 700, font="Mapped"), letters=letters))[1] == "سلام"


def test_a_partly_scanned_pdf_names_the_pages_that_were_not_read():
    document = read_file("a.pdf", pdf(line(TEXT, 700), PICTURE, b"", PICTURE + line("Scanned by Acme", 20)))
    assert isinstance(document, PartlyRead)
    assert "not read: 2, 4." in document.problem
    assert document.text.startswith(f"{TEXT}\n\n(Page 2 is a picture, which could not be read.)")


def test_a_scan_whose_text_was_recognised_is_read():
    document = read_file(
        "a.pdf", pdf(PICTURE + b"3 Tr " + b"".join(line(TEXT, y) for y in (700, 688, 676, 664)))
    )
    assert (isinstance(document, PartlyRead), document.text.count(TEXT)) == (False, 4)


def test_a_word_file_keeps_its_headings_and_tables_and_not_what_word_hides():
    cells = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("EU", "€9"))
    data = docx(
        paragraph("Returns", "Titel"),
        paragraph("Costs", "berschrift1"),
        f"<w:tbl><w:tr>{cells}</w:tr></w:tbl>",
        paragraph("Margin is 40%", look="<w:vanish/>"),
        "<w:p><w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins><w:r><w:t>45</w:t></w:r></w:ins></w:p>",
    )
    assert read("a.docx", data) == ("Returns", "# Returns\n\n## Costs\n\n| EU | €9 |\n| --- | --- |\n\n45")


def test_bold_lines_are_the_headings_of_a_word_file_that_has_none():
    data = docx(*(paragraph(name, look="<w:b/>") + paragraph("Text") for name in ("Why?", "How?")))
    assert read("FAQ.docx", data) == ("FAQ", "## Why?\n\nText\n\n## How?\n\nText")


@pytest.mark.parametrize(
    ("name", "data", "title", "text"),
    [
        ("a.md", "\ufeff# Größen\r\n\r\nS to L\r\n".encode(), "Größen", "# Größen\n\nS to L"),
        ("a.md", b'---\ntitle: "Sizes"\nlayout: page\n---\nS to L', "Sizes", "S to L"),
        ("a.md", b"Sizes\n=====\n\nS to L", "Sizes", "Sizes\n=====\n\nS to L"),
        ("C:\\Help\\hours.txt", b"    Mon 9-5\r# 1 shop", "hours", "Mon 9-5\n\\# 1 shop"),
        (
            "a.htm",
            "<meta charset=windows-1252><title>Größen</title><nav>No</nav>£5".encode("cp1252"),
            "Größen",
            "£5",
        ),
    ],
)
def test_text_files_are_read(name, data, title, text):
    assert read(name, data) == (title, text)


def test_a_long_run_of_empty_lines_is_read():
    assert read("a.md", b"Top" + b"\n" * 1_000_000 + b"End")[0] == "a"


UNREADABLE = {
    "is scanned": ("a.pdf", lambda: pdf(PICTURE, PICTURE + line("Scanned by Acme", 20))),
    "stored as shapes": ("a.pdf", lambda: pdf(line("aaa", 700, font="Mapped"), letters=b"<61> <E001>")),
    "encrypted. Save a copy": ("a.pdf", lambda: pdf(line(TEXT, 700), trailer=LOCK)),
    "damaged, or not really a PDF": ("a.pdf", lambda: pdf(line(TEXT, 700))[:200]),
    "more than 1,000 pages": ("a.pdf", lambda: pdf(*[b""] * 1001)),
    "no text": ("a.pdf", lambda: pdf(b"")),
    "old format. Open it in Word": ("a.doc", lambda: OLD_OFFICE),
    "old format, despite its name": ("a.docx", lambda: OLD_OFFICE),
    "Remove its password": ("a.docx", lambda: OLD_OFFICE + "EncryptedPackage".encode("utf-16-le")),
    "damaged, or not really a .docx": ("a.docx", lambda: docx(paragraph(TEXT))[:-30]),
    "not really a .docx": ("a.docx", lambda: zipped({"a.txt": "Text"})),
    "unpacks to more than 40 MB": ("a.docx", lambda: docx(" " * 41 * 2**20)),
    "larger than 20 MB": ("a.txt", lambda: b"x" * (MOST_FILE_BYTES + 1)),
    "more than 2,000,000 characters": ("a.md", lambda: b"x" * 2_000_001),
    "Line 2 is not text in the UTF-8": ("a.txt", lambda: "Sizes\nGrößen".encode("cp1252")),
    "not in the encoding that it declares": ("a.html", lambda: "Größen".encode("cp1252")),
    "is empty": ("a.txt", bytes),
    "Only these can be read: .pdf": ("a.png", lambda: b"x"),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_a_file_that_cannot_be_read_gets_its_cause(cause):
    name, make = UNREADABLE[cause]
    with pytest.raises(Unreadable, match=cause):
        read_file(name, make())


def test_a_word_file_cannot_include_a_file_of_the_server(tmp_path):
    (secret := tmp_path / "secret").write_text("Secret")
    data = docx(paragraph("Text&e;"), doctype=f'<!DOCTYPE d [<!ENTITY e SYSTEM "{secret.as_uri()}">]>')
    assert read("a.docx", data)[1] == "Text"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory.")
def test_a_file_that_needs_too_much_memory_or_time_is_stopped(monkeypatch):
    monkeypatch.setattr(isolation, "MOST_MEMORY", 200 * 2**20)
    with pytest.raises(Unreadable, match="more than 200 MB of memory"):
        read_file("a.pdf", pdf(line("x", 700) * 1_000_000))
    monkeypatch.setattr(isolation, "MOST_CPU_SECONDS", 1)
    with pytest.raises(Unreadable, match="more than 1 seconds"):
        read_file("a.html", b"<div>" * 200_000)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch, tmp_path):
    (tmp_path / "pypdfium2.py").write_text("raise ModuleNotFoundError(name='pypdfium2')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(Unreadable, match=r'needs pypdfium2.*pip install "masheev-django\[knowledge\]"'):
        read_file("a.pdf", pdf(line(TEXT, 700)))


def test_files_are_read_under_a_server_that_embeds_python(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    assert read("a.html", b"<p>Text")[1] == "Text"
