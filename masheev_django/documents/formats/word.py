"""Reads a Word file's text as Markdown."""

import re
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZipFile

from ..document import Unreadable
from ..html import Html
from .uploads import check_length, office_file

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_TITLE = "p[style-name='Title'] => h1.title:fresh"
_BOLD_LINE = re.compile(r"<p>(?:<a id=[^>]*></a>)*<strong>([^<]{1,100}(?<![.!。]))</strong>\s*</p>")


def read_word(data: bytes) -> str:
    import mammoth

    with office_file(data, ".docx", "Word") as archive:
        html: str = mammoth.convert_to_html(
            _without_hidden_text(archive) or BytesIO(data),
            style_map=_TITLE,
            include_embedded_style_map=False,
            convert_image=mammoth.images.img_element(lambda image: {"alt": ""}),
        ).value
    if '<h1 class="title">' in html:  # which stands above the first level of headings
        html = re.sub(
            "<h([1-5])>(.*?)</h\\1>",
            lambda each: f"<h{(level := int(each[1]) + 1)}>{each[2]}</h{level}>",
            html,
        )
    if not re.search("<h[2-6]>", html):  # its writer made headings by hand
        html = _BOLD_LINE.sub(r"<h2>\1</h2>", html)
    text = Html(html).markdown()
    if not text and "<img" in html:
        raise Unreadable("It holds only pictures. Run text recognition (OCR) on it, or type the text.")
    check_length(len(text))
    return text


def _without_hidden_text(archive: ZipFile) -> BytesIO | None:
    """Returns a copy without the text that Word does not show, which mammoth would. None if it has none."""
    parts = {name: archive.read(name) for name in archive.namelist() if name.endswith((".xml", ".rels"))}
    hiding = [name for name, xml in parts.items() if b"vanish" in xml and name.startswith("word/")]
    if not hiding:
        return None
    for name in hiding:
        root = ElementTree.fromstring(parts[name])
        for run in list(root.iter(f"{_W}r")):
            mark = run.find(f"{_W}rPr/{_W}vanish")
            if mark is not None and mark.get(f"{_W}val") not in ("0", "false", "off"):
                for text in run.iter(f"{_W}t"):
                    text.text = ""
        parts[name] = ElementTree.tostring(root)
    with ZipFile(copy := BytesIO(), "w") as written:
        for name in archive.namelist():
            written.writestr(name, parts.get(name, b""))
    return copy
