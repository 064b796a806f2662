"""Turns a photo or a screenshot into a small upright image that holds nothing but its pixels."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from PIL import ExifTags, Image, ImageCms

LONGEST_SIDE = 1600  # about what model services scale to
_MOST_PNG_BYTES = 2**20
_BAND_PIXELS = 150_000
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


class _Decoded(NamedTuple):
    size: tuple[int, int]
    rows: Callable[[int, int], Image.Image]  # from the first, up to the last
    has_alpha: bool
    profile: bytes | None
    turn: Image.Transpose | None


def scaled_image(file: IO[bytes], image_format: str, most_pixels: float) -> Scaled:
    """Takes the first frame of an image in one of Pillow's formats. Its size is checked before decoding."""
    Image.MAX_IMAGE_PIXELS = None  # this process reads one file, under our own limit
    if image_format == "HEIF":
        source, size = _decode_heif(file, most_pixels)
    else:
        source, size = _decode(file, image_format, most_pixels)
    mode, profile, turn = "RGBA" if source.has_alpha else "RGB", source.profile, source.turn
    with TemporaryFile() as rows:  # so that the source and the result are never in memory together
        rows.writelines(_resized_bands(source, mode, size))
        del source
        rows.seek(0)
        image = Image.frombytes(mode, size, rows.read())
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


def _scaled_size(width: int, height: int, most_pixels: float) -> tuple[int, int]:
    if width * height > most_pixels:
        raise TooManyPixels
    scale = min(1, LONGEST_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _decode(file: IO[bytes], image_format: str, most_pixels: float) -> tuple[_Decoded, tuple[int, int]]:
    if image_format == "AVIF":
        from PIL import AvifImagePlugin  # whose library is large

        AvifImagePlugin.DEFAULT_MAX_THREADS = 1  # a thread for each core could pass the limit on memory
    image = Image.open(file, formats=[image_format])
    size = _scaled_size(*image.size, most_pixels)
    image.draft(None, size)  # a JPEG is then decoded at as little as an eighth of its size
    image.load()

    def rows(first: int, last: int) -> Image.Image:
        return image.crop((0, first, image.width, last))

    profile = image.info.get("icc_profile")
    return _Decoded(image.size, rows, image.has_transparency_data, profile, _turn(image)), size


def _decode_heif(file: IO[bytes], most_pixels: float) -> tuple[_Decoded, tuple[int, int]]:
    """Reads libheif's own buffer, which its plugin for Pillow would copy. libheif turns the image upright."""
    import pillow_heif  # which only these files need

    pillow_heif.options.DECODE_THREADS = 1
    heif = pillow_heif.open_heif(file, remove_stride=False)
    size = _scaled_size(heif.size[0], heif.size[1], most_pixels)
    data = memoryview(heif.data)

    def rows(first: int, last: int) -> Image.Image:
        band = data[first * heif.stride : last * heif.stride].tobytes()
        return Image.frombytes(heif.mode, (heif.size[0], last - first), band, "raw", heif.mode, heif.stride)

    return _Decoded(heif.size, rows, heif.has_alpha, heif.info.get("icc_profile"), None), size


def _resized_bands(source: _Decoded, mode: str, size: tuple[int, int]) -> Iterator[bytes]:
    """Works in bands, since converting or resizing the whole would make a second copy of it."""
    width, height = source.size
    step = height / size[1]
    rows, margin = max(1, int(_BAND_PIXELS / width / step)), _FILTER_REACH * step
    for top in range(0, size[1], rows):
        bottom = min(top + rows, size[1])
        first = max(0, math.floor(top * step - margin))
        band = source.rows(first, min(height, math.ceil(bottom * step + margin)))
        if band.mode.startswith("I"):  # 16 bits of grey, which converting would clip to white
            band = band.point(lambda value: value / 257)
        box = (0, top * step - first, band.width, min(bottom * step - first, band.height))
        yield band.convert(mode).resize((size[0], bottom - top), Image.Resampling.LANCZOS, box).tobytes()


def _turn(source: Image.Image) -> Image.Transpose | None:
    try:
        return _TURNS.get(source.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged metadata is no reason to refuse the pixels
        return None


def _saved(image: Image.Image, image_format: str, **options: int) -> bytes:
    out = BytesIO()
    image.save(out, image_format, **options)
    return out.getvalue()
