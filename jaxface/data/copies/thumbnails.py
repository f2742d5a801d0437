"""Thumbnails: every image at one small size, whatever a model sees, for finding copies and blank frames."""

import numpy as np
from PIL import Image

from jaxface.data.images.orientation import Extent

SIDE = 32
_RESAMPLE = Image.Resampling.BILINEAR
# A large image is first averaged in blocks, down to no less than this many times the thumbnail's side.
_REDUCING_GAP = 4
_BATCH_PIXELS = 2**20


def shrink(image: Image.Image, extent: Extent | None = None) -> np.ndarray:
    """The thumbnail of one image, or of the part of it within `extent`. It is always grey."""
    if image.mode != "L":
        image = image.convert("L")
    return np.asarray(image.resize((SIDE, SIDE), _RESAMPLE, box=extent, reducing_gap=_REDUCING_GAP))


def shrink_all(images: np.ndarray) -> np.ndarray:
    """The thumbnails of uint8 (image, height, width). Many images go through Pillow in each call."""
    thumbnails = np.empty((len(images), SIDE, SIDE), np.uint8)
    batch = max(1, _BATCH_PIXELS // (images.shape[1] * images.shape[2]))
    for start in range(0, len(images), batch):
        narrow = _resize_rows(images[start : start + batch])
        thumbnails[start : start + batch] = _resize_rows(narrow.mT).mT
    return thumbnails


def _resize_rows(images: np.ndarray) -> np.ndarray:
    """Resize along the last axis alone, with the images stacked into one tall one."""
    count, height, width = images.shape
    tall = Image.fromarray(images.reshape(count * height, width))
    return np.asarray(tall.resize((SIDE, tall.height), _RESAMPLE)).reshape(count, height, SIDE)
