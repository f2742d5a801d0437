"""The faces in one image, by either detector, and the one of them that is cropped."""

import os

import numpy as np
from PIL import Image

from jaxface.base.errors import InputError, suggest
from jaxface.data.detection import cascade, yunet
from jaxface.data.detection.yunet import Face
from jaxface.data.images import boxes
from jaxface.data.images.decode import open_image
from jaxface.data.images.warp import TEMPLATE, TEMPLATE_SIDE
from jaxface.data.options import DEFAULT_DETECTOR

__all__ = ["Face", "assumed_face", "find_faces", "load_detector"]

_LOADERS = {"yunet": yunet.load, "cascade": cascade.load}
# An image no longer than this is most likely cut to its face already.
_LONGEST_CUT_SIDE = 100
# In a larger image, a face that was not found is assumed to span this share of the shorter side.
_CENTRAL_SHARE = 0.6


def load_detector(detector: str) -> None:
    """Make a detector ready. Call this before threads share it, so that its weights are fetched once."""
    if detector not in _LOADERS:
        raise InputError(f"there is no detector {detector!r}; {suggest(detector, _LOADERS)}")
    _LOADERS[detector]()


def find_faces(
    image: str | os.PathLike[str] | np.ndarray, detector: str = DEFAULT_DETECTOR, bits: int | None = None
) -> list[Face]:
    """All the faces in one image, the largest first.

    Args:
        image: a file, or uint8 pixels of shape (height, width) or (height, width, 3).
        detector: "yunet", or "cascade", which gives boxes alone.
        bits: how many bits a 16-bit file uses.
    """
    load_detector(detector)
    source = image if isinstance(image, np.ndarray) else os.fspath(image)
    if detector == "cascade":
        faces = _cascade_faces(open_image(source, bits).image)
    else:
        faces = yunet.find_faces(open_image(source, bits, color=True).image)
    if len(faces) < 2:
        return faces
    found = np.stack([face.box for face in faces])
    areas = found[:, 2:].prod(axis=1)
    return [faces[i] for i in boxes.distinct(found, areas)]


def assumed_face(height: int, width: int) -> Face:
    """What stands in for a face that was not found: a central square, which depends on the image's size alone."""
    side: float = min(height, width)
    if max(height, width) > _LONGEST_CUT_SIDE:
        side *= _CENTRAL_SHARE
    corner = (np.array([width, height]) - side) / 2
    landmarks = corner + (TEMPLATE + 0.5) * side / TEMPLATE_SIDE - 0.5
    return Face(np.array([*corner, side, side]), landmarks, score=0.0)


def _cascade_faces(image: Image.Image) -> list[Face]:
    return [Face(box, np.full(TEMPLATE.shape, np.nan), np.nan) for box in cascade.find_boxes(image)]
