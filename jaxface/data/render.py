"""One stored image → what a model sees of it, and its thumbnail."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from jaxface.data import thumbnails
from jaxface.data.decode import Grey, Stored, open_grey
from jaxface.data.options import View

_RESAMPLE = Image.Resampling.BILINEAR
# The frame that eyes are aligned in. Pillow puts a pixel's centre at +0.5, and points are complex numbers.
_PIXEL_CENTRE = 0.5 + 0.5j
_FRAME_WIDTH = 110
_FRAME_HEIGHT = 150
_FRAME_LEFT_EYE = 27 + 50j + _PIXEL_CENTRE
_FRAME_EYE_DISTANCE = 55


class Rendered(NamedTuple):
    """Grey levels of one image, at the view's size and at the thumbnails' size."""

    pixels: np.ndarray
    thumbnail: np.ndarray


def render(stored: Stored, view: View, where: np.ndarray | None, bits: int | None) -> Rendered:
    """Crop and resize one image, decoding no file twice.

    Args:
        stored: the image.
        view: the size and the kind of crop. With no size, the image stays as it is stored.
        where: its box (x, y, width, height), or its eyes (x, y, x, y) with the viewer's left first, or None.
        bits: the depth of the set's deep images.
    """
    size = None
    if view.width and view.height:
        size = (view.width, view.height)
    scales = _open_scales(stored, bits, size if where is None else None)
    image = scales.largest.image

    if size is None:
        shown = image
    elif where is None:
        shown = image.resize(size, _RESAMPLE, box=scales.largest.extent)
    elif view.crop == "eyes":
        shown = _align(image, where, size).resize(size, _RESAMPLE)
    else:
        shown = _cut(image, where, view.margin).resize(size, _RESAMPLE)

    # A detector's box may move when a photograph is saved again, so only given regions are cut for the thumbnail.
    if where is None or view.crop == "face":
        thumbnail = thumbnails.shrink(scales.smallest.image, scales.smallest.extent)
    elif view.crop == "eyes":
        thumbnail = thumbnails.shrink(_align(image, where, (_FRAME_WIDTH, _FRAME_HEIGHT)))
    else:
        thumbnail = thumbnails.shrink(_cut(image, where, margin=0))
    return Rendered(np.asarray(shown), thumbnail)


class _Scales(NamedTuple):
    """The ends of the scales that were decoded. They are one image unless a row has several files."""

    smallest: Grey
    largest: Grey


def _open_scales(stored: Stored, bits: int | None, size: tuple[int, int] | None) -> _Scales:
    """The smallest scale, and the first that covers the (width, height) `size`. With no size, that is the last."""
    if isinstance(stored, np.ndarray):
        grey = open_grey(stored, bits)
        return _Scales(grey, grey)
    if size is None:
        largest = open_grey(stored[-1], bits)
        if len(stored) == 1:
            return _Scales(largest, largest)
        return _Scales(open_grey(stored[0], bits), largest)

    width, height = size
    enough = (max(width, thumbnails.SIDE), max(height, thumbnails.SIDE))
    smallest = largest = open_grey(stored[0], bits, enough)
    for path in stored[1:]:
        if largest.image.width >= width and largest.image.height >= height:
            break
        largest = open_grey(path, bits, enough)
    return _Scales(smallest, largest)


def _cut(image: Image.Image, box: np.ndarray, margin: float) -> Image.Image:
    """The box grown by `margin` on each side. Past the image's edge, the edge is repeated."""
    left, top = np.rint(box[:2] - margin * box[2:]).astype(int)
    width, height = np.rint(box[2:] * (1 + 2 * margin)).astype(int).clip(min=1)
    rows = np.asarray(image).take(np.arange(top, top + height), axis=0, mode="clip")
    return Image.fromarray(rows.take(np.arange(left, left + width), axis=1, mode="clip"))


def _align(image: Image.Image, eyes: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """The frame around the eyes, upright, and large enough that the resize to `size` after it averages."""
    left_eye = complex(*eyes[:2]) + _PIXEL_CENTRE
    right_eye = complex(*eyes[2:]) + _PIXEL_CENTRE
    # One pixel to the right in the frame is this far in the image; a product with it turns and scales.
    step = (right_eye - left_eye) / _FRAME_EYE_DISTANCE
    corner = left_eye - step * _FRAME_LEFT_EYE
    zoom = max(1, math.floor(abs(step) * _FRAME_WIDTH / size[0]))
    width = size[0] * zoom
    height = size[1] * zoom
    across = step * _FRAME_WIDTH / width
    down = step * 1j * _FRAME_HEIGHT / height
    matrix = (across.real, down.real, corner.real, across.imag, down.imag, corner.imag)
    return image.transform((width, height), Image.Transform.AFFINE, matrix, _RESAMPLE)
