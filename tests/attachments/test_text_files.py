"""Text files as Notepad, Excel, terminals and loggers save them."""

import pytest

from masheev_django.models import Attachment
from tests.api.client import refusal

from .samples import photo

GERMAN = "Größe;Preis\nTasse für zwei;18 €"
SAVED_AS = [
    *(
        (GERMAN, name)
        for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    ),
    ("Où est ma théière ? Elle a été créée cassée.", "cp1252"),
    ("وصل الكوب مكسورا، أريد استرداد المبلغ من فضلك", "cp1256"),
    ("Кружка пришла разбитой, верните деньги, пожалуйста.", "cp1251"),
    ("注文,価格\nマグカップが割れて届きました,1800", "cp932"),
    ("杯子收到时已经破了，请给我退款，谢谢。", "gb18030"),
]


def text_of(visitor, data):
    return Attachment.objects.get(pk=visitor.upload("a.csv", data)).text


@pytest.mark.parametrize(("text", "encoding"), SAVED_AS, ids=[encoding for _, encoding in SAVED_AS])
def test_the_encoding_is_found(visitor, text, encoding):
    assert text_of(visitor, text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (GERMAN.encode() + b"\xe2\x82", GERMAN + "\ufffd"),
        (GERMAN.encode("utf-16")[:-1], GERMAN[:-1] + "\ufffd"),
        (b"one\rtwo\r\nthree\x1a", "one\ntwo\nthree"),
        (b"started" + bytes(4000) + b" again", "started again"),
        (b"\x1b]0;bash\x07$ pip install masheev-django\nDownloading -\x08 done", None),
    ],
    ids=["cut utf-8", "cut utf-16", "old line ends", "log after a crash", "terminal"],
)
def test_a_few_stray_bytes_spoil_nothing_else(visitor, data, expected):
    text = text_of(visitor, data)
    assert text == expected if expected else "Downloading - done" in text


@pytest.mark.parametrize(
    "data", [photo("BMP"), photo("TIFF"), b"PK\x03\x04" + bytes(range(256)) * 9], ids=len
)
def test_other_files_are_not_taken_for_text(visitor, data):
    assert refusal(visitor.try_upload("a.txt", data)) == (400, "file_type_not_allowed")
