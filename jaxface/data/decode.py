"""One stored image → upright 8-bit grey levels, cropped and resized."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from jaxface.data import limits
from jaxface.errors import some
from jaxface.spec.schema import View

# One row's image: its files from the smallest scale to the largest, or its pixels.
Stored = tuple[str, ...] | np.ndarray

_SIDEWAYS = (5, 6, 7, 8)
_ORIENTATION = 0x0112
_RESAMPLE = Image.Resampling.BILINEAR


def render(stored: Stored, view: View, where: np.ndarray | None = None) -> np.ndarray:
    """The pixels of one image. `where` is its box (x, y, width, height) or its eyes (x, y, x, y)."""
    size = (view.width, view.height) if view.width and view.height else None
    image = open_grey(stored, size if where is None else None)
    if size is None:
        return np.asarray(image)
    if where is not None:
        image = _align(image, where, size) if view.crop == "eyes" else _cut(image, where, view.margin)
    return np.asarray(image.resize(size, _RESAMPLE))


def open_grey(stored: Stored, enough: tuple[int, int] | None = None) -> Image.Image:
    """The image in grey, at its largest scale or else at the smallest that covers `enough`."""
    if isinstance(stored, np.ndarray):
        return Image.fromarray(stored)
    if enough is None or len(stored) == 1:
        return _decode(stored[-1], enough)
    image = _decode(stored[0], enough)
    return image if image.width >= enough[0] and image.height >= enough[1] else open_grey(stored[1:], enough)


def stored_size(stored: Stored) -> tuple[int, int]:
    """The upright (height, width) of the largest scale, from its header."""
    if isinstance(stored, np.ndarray):
        return stored.shape[0], stored.shape[1]
    with _open(stored[-1]) as image:
        return image.size if _is_sideways(image) and image.format != "TIFF" else image.size[::-1]


def to_bytes(values: np.ndarray) -> np.ndarray:
    """Grey levels of any depth on 0..255: 16-bit values and floats on 0..1 are scaled, not clipped."""
    if values.dtype == np.uint8:
        return values
    low, high = values.min(), values.max()
    top = 1 if high <= 1 and values.dtype.kind in "fb" else 255
    if values.dtype.kind in "iu" and (high > 255 or values.dtype.str[1:] == "u2"):
        top = 65535
    if not 0 <= low <= high <= top:
        raise ValueError(f"its values run from {low:g} to {high:g}, not within 0..1, 0..255 or 16 bits")
    return np.rint(values * np.float32(255 / top)).astype(np.uint8)


@contextmanager
def _open(path: str) -> Iterator[Image.Image]:
    # Given a name, Pillow maps plain TIFFs into memory, and then scrambles those that are stored sideways.
    with Path(path).open("rb") as file, Image.open(file) as image:
        if image.width * image.height > limits.IMAGE_PIXELS:
            raise ValueError(f"{image.width}×{image.height} is past the limit of {limits.IMAGE_PIXELS:,} pixels")
        yield image


def _is_sideways(image: Image.Image) -> bool:
    return "exif" in image.info and image.getexif().get(_ORIENTATION) in _SIDEWAYS


def _decode(path: str, enough: tuple[int, int] | None) -> Image.Image:
    with _open(path) as image:
        if image.format == "PPM" and image.mode == "L" and image.tile[0][0] != "raw":  # type: ignore[attr-defined]
            return _decode_pgm(path, image)
        if enough:  # a JPEG can be decoded in grey at down to an eighth of its size, for much less work
            image.draft("L", (2 * enough[1], 2 * enough[0]) if _is_sideways(image) else (2 * enough[0], 2 * enough[1]))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            depth = np.uint16 if image.format == "PPM" and image.mode == "I" else None
            return Image.fromarray(to_bytes(np.asarray(image, depth)))
        image.info.pop("transparency", None)
        return image.convert("L")


def _decode_pgm(path: str, image: Image.Image) -> Image.Image:
    """Pillow's result for a text PGM or one whose maximum is not 255, without its loop over pixels."""
    decoder, _, offset, (_, top) = image.tile[0]  # type: ignore[attr-defined]
    raster = Path(path).read_bytes()[offset:]
    if decoder == "ppm_plain":
        values = np.fromstring(re.sub(rb"#.*", b"", raster), np.int32, sep=" ")
    else:
        values = np.frombuffer(raster, np.uint8)
    if len(values) < image.width * image.height:
        raise ValueError("image file is truncated")
    levels = np.rint(values[: image.width * image.height] / top * 255).clip(0, 255)
    return Image.fromarray(levels.astype(np.uint8).reshape(image.height, image.width))


def _cut(image: Image.Image, box: np.ndarray, margin: float) -> Image.Image:
    """The box grown by `margin` on each side. Past the image's edge, the edge is repeated."""
    start, size = box[:2] - margin * box[2:], box[2:] * (1 + 2 * margin)
    if min(size) < 1 or any(start >= image.size) or any(start + size <= 0) or any(size > 8 * max(image.size)):
        raise ValueError(f"its box {box.tolist()} (x, y, width, height in pixels) is empty or misses the image")
    x, y = (np.arange(round(s), round(s) + round(n)) for s, n in zip(start, size, strict=True))
    return Image.fromarray(np.asarray(image).take(y, axis=0, mode="clip").take(x, axis=1, mode="clip"))


def _align(image: Image.Image, eyes: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """The 110:150 frame around the eyes, upright, and large enough that the resize after it averages."""
    # Pillow puts a pixel's centre at +0.5; as complex numbers, a similarity is one product and one sum.
    left, right = sorted((complex(x + 0.5, y + 0.5) for x, y in eyes.reshape(2, 2)), key=lambda z: z.real)
    if abs(right - left) < 2 or not all(
        0 <= z.real <= image.width and 0 <= z.imag <= image.height for z in (left, right)
    ):
        raise ValueError(f"its eyes {eyes.tolist()} (x, y, x, y in pixels) coincide or lie outside the image")
    step = (right - left) / 55
    corner = left - step * complex(27.5, 50.5)
    zoom = max(1, math.floor(abs(step) * 110 / size[0]))
    width, height = size[0] * zoom, size[1] * zoom
    across, down = step * 110 / width, step * 150j / height
    matrix = (across.real, down.real, corner.real, across.imag, down.imag, corner.imag)
    return image.transform((width, height), Image.Transform.AFFINE, matrix, _RESAMPLE)


def to_images(array: np.ndarray) -> np.ndarray:
    """(image, height, width[, colour]) at any depth → uint8 grey levels."""
    if (
        array.dtype.kind not in "biuf"
        or not array.size
        or array.shape[3:] not in ((), (1,), (3,), (4,))
        or array.ndim < 3
    ):
        raise ValueError(
            f"images has shape {array.shape}; it should be numbers of shape (n, height, width), or call it features"
        )
    try:
        array = to_bytes(array)
    except ValueError as error:
        raise ValueError(f"images should be grey levels, but {error}; values of another kind are features") from None
    if array.shape[3:] in ((3,), (4,)):
        return np.stack([np.asarray(Image.fromarray(image).convert("L")) for image in array])
    return np.ascontiguousarray(array.reshape(array.shape[:3]))


def to_features(array: np.ndarray) -> np.ndarray:
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"features has shape {array.shape}; it should be numbers of shape (n, d)")
    if not np.isfinite(array).all():
        raise ValueError(
            f"features is NaN or infinite in row {some(np.flatnonzero(~np.isfinite(array).all(axis=1)) + 1)}"
        )
    return np.ascontiguousarray(array, np.float32)
