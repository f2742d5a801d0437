"""A stored image, or an array of them → upright 8-bit grey levels or RGB."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from jaxface.base.errors import InputError, some
from jaxface.data.images import orientation
from jaxface.data.images.depth import WHITE, array_bits, to_bytes, without_alpha
from jaxface.data.storage import limits

__all__ = [
    "Decoded",
    "Stored",
    "array_bits",
    "brightest_deep",
    "open_image",
    "stored_size",
    "to_features",
    "to_grey",
    "to_images",
]

# One row's image: its files from the smallest scale to the largest, or its pixels.
Stored = tuple[str, ...] | np.ndarray

_HEIC_SUFFIXES = (".heic", ".heif")
_JPEG_FORMATS = ("JPEG", "MPO")
# A JPEG is decoded at no less than this many times the size wanted, so that the resize after it still averages.
_JPEG_HEADROOM = 2
# How files start that are never deep: JPEG, BMP, GIF, WebP and text PGM.
_SHALLOW_STARTS = (b"\xff\xd8", b"BM", b"GIF", b"RIFF", b"P2")
_PGM_OF_BYTES = re.compile(rb"P5\s+\d+\s+\d+\s+\d{1,3}\s")
_PNG_START = b"\x89PNG"
_PNG_DEPTH_OFFSET = 24


class Decoded(NamedTuple):
    """A decoded image.

    `extent` is the (left, top, right, bottom) that the picture fills. That is all of `image`, except in a JPEG
    decoded at a reduced size, where the picture may end within the last pixel.
    """

    image: Image.Image
    extent: orientation.Extent


def open_image(
    source: str | np.ndarray, bits: int | None, enough: tuple[int, int] | None = None, color: bool = False
) -> Decoded:
    """Decode one file, or wrap one image's pixels.

    Args:
        source: the file's path, or uint8 grey levels or RGB.
        bits: the depth of the set's deep images.
        enough: the (width, height) that is needed. A much larger JPEG is decoded at a reduced size, which is quicker.
        color: whether an image that has colour keeps it, as RGB. Any other image is grey.
    """
    if isinstance(source, np.ndarray):
        return _whole(_convert(Image.fromarray(source), color))
    with _open(source) as image:
        if _states_its_white(image):
            return _whole(_decode_pgm(source, image))
        if enough and image.format in _JPEG_FORMATS:
            return _decode_reduced_jpeg(image, enough, color)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return _whole(Image.fromarray(to_bytes(np.asarray(image), bits)))
        image.info.pop("transparency", None)
        return _whole(_convert(image, color))


def stored_size(path: str) -> tuple[int, int]:
    """The upright (height, width) of a file, from its header."""
    with _open(path) as image:
        width, height = orientation.upright_size(image, path)
    return height, width


def brightest_deep(path: str) -> int | None:
    """The largest value in a deep file, or None for any other file. Only deep files are decoded."""
    # Reading a few bytes is several times quicker than having Pillow parse the header.
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        start = file.read(_PNG_DEPTH_OFFSET + 1)
    if start.startswith(_SHALLOW_STARTS) or _PGM_OF_BYTES.match(start):
        return None
    if start.startswith(_PNG_START) and start[-1] <= 8:
        return None
    with _open(path) as image:
        if not image.mode.startswith("I") or _states_its_white(image):
            return None
        return int(np.asarray(image).max())


def to_images(array: np.ndarray, depth: int | None = None, color: bool = False) -> np.ndarray:
    """(image, height, width[, colour]) at any depth → uint8 grey levels, or with `color`, RGB if they have any.

    `depth` is how many bits integers wider than a byte use. By default it is `array_bits(array)`.
    """
    has_known_channels = array.shape[3:] in ((), (1,), (3,), (4,))
    if array.dtype.kind not in "biuf" or not array.size or array.ndim < 3 or not has_known_channels:
        raise ValueError(
            f"images has shape {array.shape}; it should be numbers of shape (n, height, width), or call it features"
        )
    if array.ndim == 4:
        array = without_alpha(array)
    try:
        array = to_bytes(array, depth or array_bits(array))
    except ValueError as error:
        raise ValueError(f"images should be grey levels, but {error}; values of another kind are features") from None
    if array.shape[3:] != (3,):
        return np.ascontiguousarray(array.reshape(array.shape[:3]))
    if color and any((image != image[..., :1]).any() for image in array):
        return np.ascontiguousarray(array)
    return to_grey(array)


def to_grey(images: np.ndarray) -> np.ndarray:
    """Uint8 (image, height, width, 3) → the grey levels that a file of the same colours would give."""
    return np.stack([np.asarray(Image.fromarray(image).convert("L")) for image in images])


def to_features(array: np.ndarray) -> np.ndarray:
    """(row, feature) of any finite numbers → float32."""
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"features has shape {array.shape}; it should be numbers of shape (n, d)")
    faulty_rows = np.flatnonzero(~np.isfinite(array).all(axis=1))
    if len(faulty_rows):
        raise ValueError(f"features is NaN or infinite in row {some(faulty_rows + 1)}")
    return np.ascontiguousarray(array, np.float32)


def _convert(image: Image.Image, color: bool) -> Image.Image:
    has_color = Image.getmodebase(image.mode) != "L"
    return image.convert("RGB" if color and has_color else "L")


def _whole(image: Image.Image) -> Decoded:
    return Decoded(image, (0, 0, image.width, image.height))


@cache
def _enable_heic() -> bool:
    """Teach Pillow to open HEIC, and say whether the optional package for that is installed."""
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        return False
    register_heif_opener()
    return True


@contextmanager
def _open(path: str) -> Iterator[Image.Image]:
    reads_heic = _enable_heic()
    # Given a name, Pillow maps plain TIFFs into memory, and then scrambles those that are stored sideways.
    with Path(path).open("rb") as file:
        try:
            image = Image.open(file)
        except UnidentifiedImageError:
            if not reads_heic and path.lower().endswith(_HEIC_SUFFIXES):
                raise InputError(
                    f"{path} is a HEIC image, which needs the package pillow-heif: pip install '.[heic]'"
                ) from None
            raise
        with image:
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise ValueError(f"{image.width}×{image.height} is past the limit of {limits.IMAGE_PIXELS:,} pixels")
            yield image


def _decode_reduced_jpeg(image: Image.Image, enough: tuple[int, int], color: bool) -> Decoded:
    """libjpeg can decode, in grey if need be, at down to an eighth of the size, for much less work."""
    turn = orientation.read_orientation(image)
    width, height = enough
    if turn in orientation.SIDEWAYS:
        width, height = height, width
    drafted = image.draft("RGB" if color else "L", (_JPEG_HEADROOM * width, _JPEG_HEADROOM * height))
    filled: tuple[float, float] = image.size
    if drafted is not None:
        _, (_, _, right, bottom) = drafted
        filled = (right, bottom)
    ImageOps.exif_transpose(image, in_place=True)
    return Decoded(_convert(image, color), orientation.upright_extent(filled, image.size, turn))


def _states_its_white(image: Any) -> bool:
    """Whether this is a text PGM, or one with a maximum of its own. Programs write 65535 whatever the depth."""
    return image.format == "PPM" and image.mode in ("L", "I") and image.tile[0].codec_name != "raw"


def _decode_pgm(path: str, image: Any) -> Image.Image:
    """A PGM scaled by its own maximum, without Pillow's loop over pixels. Bytes after the last pixel are ignored."""
    tile = image.tile[0]
    white = tile.args[-1]
    count = image.width * image.height
    raster = Path(path).read_bytes()[tile.offset :]
    if tile.codec_name == "ppm_plain":
        uncommented = re.sub(rb"#.*", b"", raster)
        numbers = re.match(rb"[\d\s]*", uncommented)
        assert numbers is not None
        values = np.fromstring(numbers[0].strip(), np.int32, sep=" ")
    else:
        sample = np.dtype(">u2" if white > WHITE else "u1")
        values = np.frombuffer(raster, sample, count=len(raster) // sample.itemsize)
    if len(values) < count:
        raise ValueError(f"image file is truncated or damaged after {len(values):,} of {count:,} pixels")
    levels = np.rint(values[:count] / white * WHITE).clip(0, WHITE)
    return Image.fromarray(levels.astype(np.uint8).reshape(image.height, image.width))
