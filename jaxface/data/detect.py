"""Finding a frontal face with scikit-image's LBP cascade."""

from functools import cache
from typing import Any

import numpy as np

from jaxface.data.decode import Stored, open_grey

# (longer side, border as a share of it). Most faces show at the first try, which is also the quickest;
# a face that fills its image needs a border, and a small one needs more pixels.
_TRIES = ((128, 0.0), (96, 0.25), (400, 0.0))
_SMALLEST = (24, 24)


@cache
def _cascade() -> Any:
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def find_face(stored: Stored, bits: int | None) -> np.ndarray:
    """Rows of the largest face's (x, y, width, height), NaN if there is none, and the image's size twice."""
    largest = stored if isinstance(stored, np.ndarray) else stored[-1]
    image = open_grey(largest, bits).image
    box = np.full(4, np.nan)
    for side, border in _TRIES:
        zoom, pad = side / max(image.size), round(side * border)
        if side > 128 and zoom > 2:
            break
        size = (max(1, round(image.width * zoom)), max(1, round(image.height * zoom)))
        pixels = np.pad(np.asarray(image.resize(size)), pad, mode="edge")
        if found := _cascade().detect_multi_scale(pixels, 1.2, 1, _SMALLEST, pixels.shape):
            face = max(found, key=lambda face: face["width"])
            box = np.array([face["c"] - pad, face["r"] - pad, face["width"], face["height"]]) / zoom
            break
    return np.stack([box, image.size * 2])


def fill_misses(found: np.ndarray) -> np.ndarray:
    """Boxes for `find_face`'s stacked results; a miss takes the median box, relative to its image's size."""
    boxes, sizes = found[:, 0], found[:, 1]
    if np.isnan(boxes).all():
        return sizes * np.array([0, 0, 1, 1])  # With no median, each whole image is the box.
    return np.where(np.isnan(boxes), np.nanmedian(boxes / sizes, axis=0) * sizes, boxes)
