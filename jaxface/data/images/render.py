"""One stored image → what a model sees of it, and its thumbnail."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from jaxface.data.copies import thumbnails
from jaxface.data.images import warp
from jaxface.data.images.decode import Decoded, Stored, open_image
from jaxface.data.options import View


class Rendered(NamedTuple):
    """One image at the view's size, in grey or RGB, and its grey thumbnail."""

    pixels: np.ndarray
    thumbnail: np.ndarray


def render(stored: Stored, view: View, where: np.ndarray | None, bits: int | None, is_detected: bool) -> Rendered:
    """Crop and resize one image, decoding no file twice.

    Args:
        stored: the image.
        view: the size and the kind of crop. With no size, the image stays as it is stored.
        where: its box (x, y, width, height), or its eyes (x, y, x, y) with the viewer's left first, or its five
            landmarks, or those with its box as two more rows, or None.
        bits: the depth of the set's deep images.
        is_detected: whether a detector found `where`.
    """
    size = None
    if view.width and view.height:
        size = (view.width, view.height)
    scales = _open_scales(stored, bits, size if where is None else None, view.color)
    image = scales.largest.image

    if size is None:
        shown = image
    elif where is None:
        shown = image.resize(size, warp.RESAMPLE, box=scales.largest.extent)
    elif view.crop == "eyes":
        shown = warp.align_eyes(image, where, size).resize(size, warp.RESAMPLE)
    elif view.crop == "aligned":
        shown = warp.align_landmarks(image, where, view.margin, size).resize(size, warp.RESAMPLE)
    elif view.crop == "aligned+face":
        landmarks = where[:-2]
        box = where[-2:].ravel()
        shown = _aligned_above_box(image, landmarks, box, view.margin, size)
    else:
        shown = warp.cut(image, where, view.margin).resize(size, warp.RESAMPLE)

    if view.color:
        shown = shown.convert("RGB")

    # A detector's box may move when a photograph is saved again, so only given regions are cut for the thumbnail.
    if where is None or is_detected:
        thumbnail = thumbnails.shrink(scales.smallest.image, scales.smallest.extent)
    elif view.crop == "eyes":
        thumbnail = thumbnails.shrink(warp.align_eyes(image, where, (warp.EYE_FRAME_WIDTH, warp.EYE_FRAME_HEIGHT)))
    else:
        thumbnail = thumbnails.shrink(warp.cut(image, where, margin=0))
    return Rendered(np.asarray(shown), thumbnail)


def _aligned_above_box(
    image: Image.Image, landmarks: np.ndarray, box: np.ndarray, margin: float, size: tuple[int, int]
) -> Image.Image:
    """Only the box grows by `margin`. One lies above the other, so that mirroring the whole mirrors each."""
    width, height = size
    half = (width, height // 2)
    upper = warp.align_landmarks(image, landmarks, margin=0, size=half).resize(half, warp.RESAMPLE)
    lower = warp.cut(image, box, margin).resize(half, warp.RESAMPLE)
    return Image.fromarray(np.concatenate([np.asarray(upper), np.asarray(lower)]))


class _Scales(NamedTuple):
    """The ends of the scales that were decoded. They are one image unless a row has several files."""

    smallest: Decoded
    largest: Decoded


def _open_scales(stored: Stored, bits: int | None, size: tuple[int, int] | None, color: bool) -> _Scales:
    """The smallest scale, and the first that covers the (width, height) `size`. With no size, that is the last."""
    if isinstance(stored, np.ndarray):
        only = open_image(stored, bits, color=color)
        return _Scales(only, only)
    if size is None:
        largest = open_image(stored[-1], bits, color=color)
        if len(stored) == 1:
            return _Scales(largest, largest)
        return _Scales(open_image(stored[0], bits), largest)

    width, height = size
    enough = (max(width, thumbnails.SIDE), max(height, thumbnails.SIDE))
    smallest = largest = open_image(stored[0], bits, enough, color)
    for path in stored[1:]:
        if largest.image.width >= width and largest.image.height >= height:
            break
        largest = open_image(path, bits, enough, color)
    return _Scales(smallest, largest)
