"""Cutting a box from a grey or RGB image, or a frame that is turned and scaled to fit the eyes or five landmarks.

Points are complex numbers here, so that one product turns and scales.
"""

import math

import numpy as np
from PIL import Image

from jaxface.data.images import boxes

RESAMPLE = Image.Resampling.BILINEAR
# Where ArcFace, and most face models since, put the eyes, the nose's tip and the mouth's corners.
TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
TEMPLATE_SIDE = 112
# Pillow puts a pixel's centre at +0.5.
_PIXEL_CENTRE = 0.5 + 0.5j
EYE_FRAME_WIDTH = 110
EYE_FRAME_HEIGHT = 150
_FRAME_LEFT_EYE = 27 + 50j + _PIXEL_CENTRE
_FRAME_EYE_DISTANCE = 55


def cut(image: Image.Image, box: np.ndarray, margin: float) -> Image.Image:
    """The box grown by `margin` on each side. Past the image's edge, the edge is repeated."""
    grown = np.rint(boxes.grow(box, margin)).astype(int)
    left, top = grown[:2]
    width, height = grown[2:].clip(min=1)
    rows = np.asarray(image).take(np.arange(top, top + height), axis=0, mode="clip")
    return Image.fromarray(rows.take(np.arange(left, left + width), axis=1, mode="clip"))


def align_eyes(image: Image.Image, eyes: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """The frame around the eyes, upright, and large enough that the resize to `size` after it averages."""
    left_eye = complex(*eyes[:2]) + _PIXEL_CENTRE
    right_eye = complex(*eyes[2:]) + _PIXEL_CENTRE
    # One pixel to the right in the frame is this far in the image.
    step = (right_eye - left_eye) / _FRAME_EYE_DISTANCE
    corner = left_eye - step * _FRAME_LEFT_EYE
    zoom = max(1, math.floor(abs(step) * EYE_FRAME_WIDTH / size[0]))
    top_edge = step * EYE_FRAME_WIDTH
    left_edge = step * 1j * EYE_FRAME_HEIGHT
    return _sample(image, corner, top_edge, left_edge, (size[0] * zoom, size[1] * zoom))


def align_landmarks(image: Image.Image, landmarks: np.ndarray, margin: float, size: tuple[int, int]) -> Image.Image:
    """The template's frame, grown by `margin`, and large enough that the resize to `size` after it averages.

    The frame is placed by the turn, scale and shift that bring the landmarks closest to the template, in least
    squares. Past the image's edge, the edge is repeated.
    """
    points = landmarks @ (1, 1j) + _PIXEL_CENTRE
    targets = TEMPLATE @ (1, 1j) + _PIXEL_CENTRE
    centred = points - points.mean()
    step = complex(np.vdot(centred, centred) / np.vdot(centred, targets - targets.mean()))
    frame_corner = -margin * TEMPLATE_SIDE * (1 + 1j)
    corner = points.mean() + step * (frame_corner - targets.mean())
    top_edge = step * TEMPLATE_SIDE * (1 + 2 * margin)
    left_edge = top_edge * 1j

    corners = corner + np.array([0, top_edge, left_edge, top_edge + left_edge])
    outline = np.stack([corners.real, corners.imag], axis=1)
    start = np.floor(outline.min(axis=0)) - 1
    end = np.ceil(outline.max(axis=0)) + 1
    surroundings = cut(image, np.concatenate([start, end - start]), margin=0)
    width, height = (side * math.ceil(abs(top_edge) / side) for side in size)
    return _sample(surroundings, corner - complex(*start), top_edge, left_edge, (width, height))


def _sample(
    image: Image.Image, corner: complex, top_edge: complex, left_edge: complex, size: tuple[int, int]
) -> Image.Image:
    """The rectangle with these edges from its top left corner, at the (width, height) `size`."""
    across = top_edge / size[0]
    down = left_edge / size[1]
    matrix = (across.real, down.real, corner.real, across.imag, down.imag, corner.imag)
    return image.transform(size, Image.Transform.AFFINE, matrix, RESAMPLE)
