import os
from io import BytesIO

import pytest
from django.db import OperationalError
from django.db.models.signals import pre_save
from PIL import Image, ImageCms, ImageOps

from masheev_django.models import Attachment, AttachmentChunk, Inbox
from tests.api.client import ok, refusal
from tests.documents.samples import line, pdf

from .conftest import Uploader
from .samples import INVOICE, PLACE, RED, SCAN, photo, png_that_claims, saved


def stored(visitor, name, data):
    return visitor.fetch(visitor.upload(name, data)).getvalue()


def is_near(pixel, colour):
    return all(abs(one - other) < 30 for one, other in zip(pixel, colour, strict=False))


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF"])
def test_a_photo_is_turned_upright_and_loses_its_location(visitor, image_format):
    original = photo(image_format, orientation=6)
    assert PLACE.encode() in original
    data = stored(visitor, "IMG_0001", original)
    image = Image.open(BytesIO(data))
    assert image.size == (40, 80) and is_near(image.getpixel((30, 20)), RED)
    assert PLACE.encode() not in data and not image.getexif()


@pytest.mark.parametrize("orientation", [2, 3, 4, 5, 7, 8])
def test_every_orientation_is_applied(visitor, orientation):
    original = photo("PNG", orientation=orientation)
    expected = ImageOps.exif_transpose(Image.open(BytesIO(original)))
    assert Image.open(BytesIO(stored(visitor, "a.png", original))).tobytes() == expected.tobytes()


def test_a_large_image_is_scaled_down_without_seams(visitor):
    original = Image.effect_mandelbrot((3300, 1700), (-2, -1, 1, 1), 20)
    image = Image.open(BytesIO(stored(visitor, "a.png", saved(original, "PNG")))).convert("L")
    expected = original.resize((1600, 824), Image.Resampling.LANCZOS)
    assert image.size == expected.size
    assert max(abs(one - other) for one, other in zip(image.tobytes(), expected.tobytes(), strict=True)) <= 1


def test_the_second_picture_and_the_video_that_phones_append_are_dropped(visitor):
    with_gain_map = photo("MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))])
    data = stored(visitor, "a.jpg", with_gain_map + b"ftypmp42" + PLACE.encode())
    assert Image.open(BytesIO(data)).format == "JPEG" and PLACE.encode() not in data


@pytest.mark.parametrize(
    ("image", "image_format", "colour"),
    [
        (Image.new("CMYK", (9, 9), (0, 255, 255, 0)), "JPEG", (255, 0, 0)),
        (Image.new("I;16", (9, 9), 32768), "PNG", (128, 128, 128)),
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), "WEBP", (255, 255, 255)),
        (Image.new("RGB", (9, 9), RED).quantize(), "GIF", RED),
        (Image.new("1", (9000, 1), 1), "PNG", (255, 255, 255)),
    ],
)
def test_other_kinds_of_pixel_keep_their_colour(visitor, image, image_format, colour):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    data = stored(visitor, "a", saved(image, image_format, icc_profile=profile))
    assert is_near(Image.open(BytesIO(data)).getpixel((0, 0)), colour)


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("IMG_1.HEIC", photo("HEIF"), ("IMG_1.jpg", "image/jpeg")),
        ("page.html", INVOICE, ("page.pdf", "application/pdf")),
        ("C:\\fakepath\\a\u202etxt ⟦b⟧.CSV", "Größe;1".encode(), ("atxt b.csv", "text/plain")),
        ("README", b"Hello", ("README.txt", "text/plain")),
    ],
    ids=["heic", "pdf", "csv", "no suffix"],
)
def test_the_type_comes_from_the_content_and_the_name_follows_it(visitor, name, data, expected):
    uploaded = ok(visitor.try_upload(name, data))
    assert (uploaded["name"], uploaded["mediaType"]) == expected


LOCKED = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >> /ID [(a) (a)]" % (
    b"o" * 32,
    b"u" * 32,
)
REFUSED = {
    "page.html": (b"<script>alert(1)</script>", 400, "file_type_not_allowed"),
    "logo.png": (b'<svg xmlns="http://www.w3.org/2000/svg"/>', 400, "file_type_not_allowed"),
    "program.txt": (b"MZ\x90\x00\x03", 400, "text_not_utf8"),
    "empty.txt": (b"", 400, "empty_file"),
    "cut.jpg": (photo(size=(800, 800))[:1500], 400, "file_unreadable"),
    "cut.pdf": (b"%PDF-1.4 and no more", 400, "file_unreadable"),
    "locked.pdf": (pdf(line("Secret", 700), trailer=LOCKED), 400, "file_encrypted"),
    "vast.png": (png_that_claims(8100, 8100), 413, "image_too_large"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_taken_is_refused_with_the_cause(visitor, name):
    data, *expected = REFUSED[name]
    assert refusal(visitor.try_upload(name, data)) == tuple(expected)
    assert not Attachment.objects.exists()


@pytest.mark.parametrize("size", [2**20 + 1, 2**21])
def test_a_file_over_the_limit_is_refused_in_the_visitors_language(reads, configure, size):
    configure(LIMITS={"ATTACHMENT_BYTES": 2**20})
    response = Uploader().open(language="de").try_upload("a.txt", b"a" * size)
    assert refusal(response) == (413, "file_too_large")
    assert response.json()["message"] == "Eine Datei darf höchstens 1 MB groß sein."


def test_a_body_without_a_file_is_refused(visitor):
    assert refusal(visitor.request("post", "attachments/", {"file": "a"})) == (400, "invalid_request")


def test_uploads_are_off_by_default(visitor):
    Inbox.objects.update(attachments_allowed=Inbox().attachments_allowed)
    assert refusal(visitor.try_upload("a.txt", b"a")) == (403, "attachments_not_allowed")


def test_a_file_that_the_model_cannot_read_is_taken_only_if_someone_else_can(visitor, reads):
    reads()
    assert refusal(visitor.try_upload("a.jpg", photo())) == (400, "cannot_see_images")
    assert refusal(visitor.try_upload("a.pdf", SCAN)) == (400, "cannot_read_file")
    assert "note" not in ok(visitor.try_upload("a.pdf", INVOICE))
    Inbox.objects.update(handoff_allowed=True)
    assert "cannot read" in ok(visitor.try_upload("a.jpg", photo()))["note"]


def test_a_file_of_many_chunks_comes_back_whole_and_never_as_a_page(visitor):
    data = b"<script>" + os.urandom(700_000).hex().encode()
    response = visitor.fetch(visitor.upload("ä.txt", data))
    assert response.getvalue() == data
    assert response["Content-Type"] == "text/plain"
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''%C3%A4.txt"
    assert (response["X-Content-Type-Options"], response["Cache-Control"]) == ("nosniff", "private, no-store")
    assert "sandbox" in response["Content-Security-Policy"]


def test_only_its_visitor_can_fetch_send_or_discard_a_file(visitor, user, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    file = visitor.upload()
    assert not any(tmp_path.iterdir())
    for other in (Uploader().open(), Uploader(user).open()):
        assert refusal(other.fetch(file)) == (404, "unknown_attachment")
        assert refusal(other.try_say("Look", attachments=[file])) == (404, "unknown_attachment")
        assert refusal(other.request("delete", f"attachments/{file}/")) == (404, "unknown_attachment")
    assert Uploader().fetch(file).status_code == 401
    assert visitor.request("delete", f"attachments/{file}/").status_code == 204
    assert visitor.fetch(file).status_code == 404


def test_a_visitor_and_an_address_have_shares_of_the_storage(visitor, configure, user):
    configure(LIMITS={"ATTACHMENT_STORAGE_BYTES": 1_000_000})
    file = visitor.upload("a.txt", b"a" * 200_000)
    assert refusal(visitor.try_upload("a.txt", b"a")) == (413, "own_storage_full")
    assert refusal(Uploader().open().try_upload("a.txt", b"a")) == (413, "storage_full")
    Uploader(REMOTE_ADDR="192.0.2.7").open().upload()
    assert refusal(Uploader(user).open().try_upload("a.txt", b"a" * 900_000)) == (413, "storage_full")
    visitor.request("delete", f"attachments/{file}/")
    visitor.upload()


def test_an_upload_that_breaks_off_leaves_nothing_to_fill_the_visitors_share(visitor):
    def fail_second_chunk(instance, **kwargs):
        if instance.index:
            raise OperationalError("The disk is full.")

    pre_save.connect(fail_second_chunk, AttachmentChunk)
    try:
        assert visitor.try_upload("a.txt", b"word " * 200_000).status_code == 503
    finally:
        pre_save.disconnect(fail_second_chunk, AttachmentChunk)
    assert not Attachment.objects.exists()


def test_refused_uploads_count_against_the_hourly_limit_too(visitor, configure):
    configure(LIMITS={"ATTACHMENT_BYTES_PER_HOUR": 2**20})
    assert visitor.try_upload("a.pdf", b"%PDF-").status_code == 400
    assert refusal(visitor.try_upload("a.txt", b"a")) == (429, "rate_limited")
