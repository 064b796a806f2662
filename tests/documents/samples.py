"""Makes small PDF, Word and Excel files."""

import zlib
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook

PICTURE = b"q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q "
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def line(text, y, size=10, font="Plain"):
    return f"BT /{font} {size} Tf 50 {y} Td ({text}) Tj ET ".encode("cp1252")


def pdf(*pages, trailer=b"", letters=b""):
    """Each page is its drawing commands. `letters` are the font `Mapped`'s, as in a CMap's bfchar."""

    def stream(content):
        packed = zlib.compress(content, 1)
        return b"<< /Length %d /Filter /FlateDecode >> stream\n%s\nendstream" % (len(packed), packed)

    font = b"/%s << /Type /Font /Subtype /Type1 /Encoding /WinAnsiEncoding /BaseFont /%s >>"
    fonts = font % (b"Plain", b"Helvetica") + font % (b"Bold", b"Helvetica-Bold")
    fonts += font % (b"Mapped", b"Helvetica /ToUnicode 3 0 R")
    kids = b" ".join(b"%d 0 R" % (4 + 2 * number) for number in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /Count %d /MediaBox [0 0 600 800] /Resources << /Font << %s >> >> >>"
        % (kids, len(pages), fonts),
        stream(b"begincmap %d beginbfchar %s endbfchar endcmap" % (letters.count(b"<") // 2, letters)),
    ]
    for page in pages:
        objects += [b"<< /Type /Page /Parent 2 0 R /Contents %d 0 R >>" % (len(objects) + 2), stream(page)]
    data, places = bytearray(b"%PDF-1.4\n"), b""
    for number, each in enumerate(objects, 1):
        places += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj %s endobj\n" % (number, each)
    size = len(objects) + 1
    end = b"xref\n0 %d\n0000000000 65535 f \n%strailer << /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF"
    return bytes(data) + end % (size, places, size, trailer, len(data))


def zipped(parts):
    with ZipFile(data := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def paragraph(text, style="", look=""):
    style = style and f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>'
    return f"<w:p>{style}<w:r><w:rPr>{look}</w:rPr><w:t>{text}</w:t></w:r></w:p>"


def docx(*body, doctype=""):
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="{key}"><w:name w:val="{name}"/></w:style>'
        for key, name in {"Titel": "Title", "berschrift1": "heading 1"}.items()
    )
    return zipped(
        {
            "word/document.xml": f'{doctype}<w:document xmlns:w="{_WORD}"><w:body>{"".join(body)}</w:body>'
            "</w:document>",
            "word/styles.xml": f'<w:styles xmlns:w="{_WORD}">{styles}</w:styles>',
        }
    )


def xlsx(change=None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(data := BytesIO())
    return data.getvalue()
