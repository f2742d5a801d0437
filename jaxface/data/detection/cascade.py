"""Finding frontal faces with scikit-image's LBP cascade, which needs no download."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image

# (longer side, border as a share of it). Most faces show at the first try, which is also the quickest;
# a face that fills its image needs a border, and a small one needs more pixels.
_TRIES = ((128, 0.0), (96, 0.25), (400, 0.0))
_SMALLEST = (24, 24)


@cache
def load() -> Any:
    """The cascade that comes with scikit-image."""
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def find_boxes(image: Image.Image) -> list[np.ndarray]:
    """The (x, y, width, height) of each face in a grey image."""
    for side, border in _TRIES:
        zoom = side / max(image.size)
        if side > 128 and zoom > 2:
            break
        pad = round(side * border)
        size = (max(1, round(image.width * zoom)), max(1, round(image.height * zoom)))
        pixels = np.pad(np.asarray(image.resize(size)), pad, mode="edge")
        if found := load().detect_multi_scale(pixels, 1.2, 1, _SMALLEST, pixels.shape):
            return [np.array([hit["c"] - pad, hit["r"] - pad, hit["width"], hit["height"]]) / zoom for hit in found]
    return []
