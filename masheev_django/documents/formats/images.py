"""Turns a photo or a screenshot into a small upright image that holds nothing but its pixels."""

import math
from contextlib import suppress
from io import BytesIO
from typing import IO, NamedTuple

from PIL import ExifTags, Image, ImageCms

LONGEST_SIDE = 1600  # about what model services scale to
_MOST_PNG_BYTES = 2**20
_BAND_PIXELS = 500_000
_FILTER_REACH = 3  # Lanczos reads this many output pixels to each side
_TURNS = {  # for each EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class TooManyPixels(Exception):
    pass


class Scaled(NamedTuple):
    data: bytes
    media_type: str
    width: int
    height: int


def scaled_image(file: IO[bytes], image_format: str, most_pixels: float) -> Scaled:
    """Takes the first frame of an image in one of Pillow's formats. Its size is checked before decoding."""
    if image_format == "HEIF":
        import pillow_heif  # which only these files need

        pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    Image.MAX_IMAGE_PIXELS = None  # this process reads one file, under the limit below
    source = Image.open(file, formats=[image_format])
    if source.width * source.height > most_pixels:
        raise TooManyPixels
    scale = min(1, LONGEST_SIDE / max(source.size))
    size = max(1, round(source.width * scale)), max(1, round(source.height * scale))
    source.draft(None, size)  # a JPEG is then decoded at as little as an eighth of its size
    image = _resized(source, size)
    profile, turn = source.info.get("icc_profile"), _turn(source)
    source.close()
    if profile:  # phones use a wider range of colours, which looks dull without its profile
        with suppress(ImageCms.PyCMSError, OSError):
            ImageCms.profileToProfile(image, BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True)
    if turn is not None:
        image = image.transpose(turn)
    image.info.clear()
    # Drawings and screenshots stay sharp, unless they are really photos.
    if image_format in ("PNG", "GIF") and len(data := _saved(image, "PNG")) <= _MOST_PNG_BYTES:
        return Scaled(data, "image/png", *image.size)
    if image.mode == "RGBA":
        flat = Image.new("RGB", image.size, "white")
        flat.paste(image, mask=image)
        image = flat
    return Scaled(_saved(image, "JPEG", quality=85), "image/jpeg", *image.size)


def _resized(source: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Works in bands, since converting or resizing the whole would make a second copy of it."""
    source.load()
    resized = Image.new("RGBA" if source.has_transparency_data else "RGB", size)
    step = source.height / size[1]
    rows, margin = max(1, int(_BAND_PIXELS / source.width / step)), _FILTER_REACH * step
    for top in range(0, size[1], rows):
        bottom = min(top + rows, size[1])
        first = max(0, math.floor(top * step - margin))
        band = source.crop((0, first, source.width, min(source.height, math.ceil(bottom * step + margin))))
        if band.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
            band = band.point(lambda value: value / 257)
        box = (0, top * step - first, band.width, min(bottom * step - first, band.height))
        band = band.convert(resized.mode).resize((size[0], bottom - top), Image.Resampling.LANCZOS, box)
        resized.paste(band, (0, top))
    return resized


def _turn(source: Image.Image) -> Image.Transpose | None:
    try:
        return _TURNS.get(source.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged metadata is no reason to refuse the pixels
        return None


def _saved(image: Image.Image, image_format: str, **options: int) -> bytes:
    out = BytesIO()
    image.save(out, image_format, **options)
    return out.getvalue()
