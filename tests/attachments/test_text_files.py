"""Text files as Notepad, Excel and terminals save them."""

import pytest

from masheev_django.models import Attachment
from tests.api.client import refusal

from .samples import photo

TEXT = "Größe;Preis\nfiliżanka;18 €\nوصل الكوب مكسورا;杯子"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_is_read_with_any_line_ends_and_its_mark(visitor, encoding, line_end):
    data = TEXT.replace("\n", line_end).encode(encoding)
    assert Attachment.objects.get(pk=visitor.upload("a.csv", data)).text == TEXT


def test_a_long_file_may_be_cut_inside_a_character(visitor):
    attachment = Attachment.objects.get(pk=visitor.upload("a.txt", "杯".encode() * 300_000))
    assert set(attachment.text) == {"杯"} and attachment.text_is_partial


@pytest.mark.parametrize(
    "data",
    ["filiżanka".encode("cp1250"), "Größe".encode("cp1252"), "Mug".encode("utf-16-le"), photo("BMP")],
    ids=["cp1250", "cp1252", "utf-16", "image"],
)
def test_other_bytes_are_refused_and_never_guessed_at(visitor, data):
    assert refusal(visitor.try_upload("a.txt", data)) == (400, "text_not_utf8")
