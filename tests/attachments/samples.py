"""Makes files such as phones and scanners do."""

import struct
import zlib
from io import BytesIO

import pillow_heif
from PIL import ExifTags, Image

from tests.documents.samples import PICTURE, line, pdf

pillow_heif.register_heif_opener()

PLACE = "Lighthouse Lane"
RED, BLUE = (200, 0, 0), (0, 0, 200)
INVOICE = pdf(line("Invoice 4711 for one mug", 700))
SCAN = pdf(PICTURE)


def photo(image_format="JPEG", size=(80, 40), orientation=1, **options):
    """As stored it is blue, with a red top left quarter. It says in each usual way where it was taken."""
    image = Image.new("RGB", size, BLUE)
    image.paste(RED, (0, 0, size[0] // 2, size[1] // 2))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (51.0, 30.0, 0.0), 18: PLACE})
    places = {"exif": exif.tobytes(), "xmp": f"<x:xmpmeta>{PLACE}</x:xmpmeta>".encode(), "comment": PLACE}
    return saved(image, image_format, **places | options)


def saved(image, image_format, **options):
    image.save(out := BytesIO(), image_format, **options)
    return out.getvalue()


def png_that_claims(width, height):
    """It has no pixels, so decoding it would find it damaged."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"") + chunk(b"IEND", b"")
