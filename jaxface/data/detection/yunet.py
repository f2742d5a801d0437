"""Finding faces at any pose, with five landmarks each, with the YuNet network in ONNX Runtime.

The whole image is searched at one size after another until a face shows clearly. Each face is then looked at again,
alone and at a fixed size, so that its landmarks are as exact in a large photograph as in a small one.
"""

import os
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxface.data.images import boxes
from jaxface.data.storage.download import fetch_yunet


class Face(NamedTuple):
    """One face, in pixels of the upright image.

    Attributes:
        box: (x, y, width, height), which may pass the image's edge.
        landmarks: (5, 2), the (x, y) of the eyes, the nose's tip and the mouth's corners, with the viewer's left first.
            Whole numbers are the centres of pixels. The cascade gives NaN.
        score: the detector's confidence, from 0 to 1. The cascade gives NaN.
    """

    box: np.ndarray
    landmarks: np.ndarray
    score: float


class _Search(NamedTuple):
    """The image's longer side is resized to `side`, but enlarged by at most `most_zoom`. `border` is a share of it."""

    side: int
    most_zoom: float
    border: float


_SEARCHES = (
    _Search(side=256, most_zoom=2, border=0.125),  # most faces
    _Search(side=160, most_zoom=8, border=0.3),  # faces that fill their images show at one of these four
    _Search(side=64, most_zoom=8, border=0.5),
    _Search(side=96, most_zoom=8, border=0.25),
    _Search(side=192, most_zoom=8, border=0.125),
    _Search(side=640, most_zoom=3, border=0.1),  # small faces in large photographs
    _Search(side=1920, most_zoom=1, border=0),
)
_LEAST_SCORE = 0.4
_CLEAR_SCORE = 0.7
# A face that scores this much less than the image's best is taken for a false alarm, such as a neck.
_MOST_SCORE_GAP = 0.15
_BORDER_GREY = 128
_CLOSE_UP_SIDE = 128
_CLOSE_UP_MARGIN = 0.5
# The network predicts one face for each cell of three grids, whose cells are this many pixels wide.
_STRIDES = (8, 16, 32)
_OUTPUTS = ("cls", "obj", "bbox", "kps")


@cache
def load() -> Any:
    """The network, downloaded if need be. It keeps to one thread, since each image has a thread of its own."""
    weights = fetch_yunet()
    # ONNX Runtime's official builds report their use to Microsoft unless they are told not to.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])


def find_faces(image: Image.Image) -> list[Face]:
    """The faces in a grey or RGB image, from the first search that shows one clearly, or else the best search."""
    best_faces: list[Face] = []
    best_score = 0.0
    for search in _SEARCHES:
        side = min(search.side, search.most_zoom * max(image.size))
        zoom = side / max(image.size)
        border = search.border * max(image.size)
        region = np.array([-border, -border, image.width + 2 * border, image.height + 2 * border])
        faces = [_look_closely(image, candidate) for candidate in _look(image, region, zoom)]
        score = max((face.score for face in faces), default=0.0)
        if score > best_score:
            best_faces = faces
            best_score = score
        if best_score >= _CLEAR_SCORE:
            break
    return [face for face in best_faces if face.score >= best_score - _MOST_SCORE_GAP]


def _look_closely(image: Image.Image, candidate: Face) -> Face:
    """The candidate as a close-up shows it, unless that is much less clear."""
    region = boxes.grow(boxes.square(candidate.box), _CLOSE_UP_MARGIN)
    middle = region[:2] + region[2:] / 2
    for face in _look(image, region, _CLOSE_UP_SIDE / region[2]):
        is_same = (face.box[:2] < middle).all() and (middle < face.box[:2] + face.box[2:]).all()
        if is_same and face.score >= candidate.score - _MOST_SCORE_GAP:
            return face
    return candidate


def _look(image: Image.Image, region: np.ndarray, zoom: float) -> list[Face]:
    """The candidates in a box of the image, resized by `zoom`, the likeliest first. Beyond the image all is grey."""
    start = np.maximum(region[:2], 0)
    end = np.minimum(region[:2] + region[2:], image.size)
    if (end <= start).any():
        return []
    width, height = np.rint((end - start) * zoom).astype(int).clip(min=1).tolist()
    part = image.resize((width, height), Image.Resampling.BILINEAR, box=(*start, *end), reducing_gap=3)

    # The network takes blue, green and red on 0..255, with sides that its coarsest grid divides.
    cell = _STRIDES[-1]
    left, top = np.rint((start - region[:2]) * zoom).astype(int)
    needed = np.maximum(np.rint(region[2:] * zoom) - 1, (left + width - 1, top + height - 1))
    canvas_width, canvas_height = (needed // cell + 1).astype(int) * cell
    canvas = np.full((3, canvas_height, canvas_width), _BORDER_GREY, np.float32)
    channels = np.atleast_3d(np.asarray(part)).transpose(2, 0, 1)
    canvas[:, top : top + height, left : left + width] = channels[::-1]

    scale = (end - start) / (width, height)
    origin = start - scale * (left, top)
    faces = []
    for face in _predict(canvas):
        box = np.concatenate([origin + scale * face.box[:2], scale * face.box[2:]])
        faces.append(Face(box, origin + scale * face.landmarks - 0.5, face.score))
    return faces


def _predict(canvas: np.ndarray) -> list[Face]:
    """The distinct candidates in (channel, height, width), measured from its corner, the likeliest first."""
    names = [f"{output}_{stride}" for stride in _STRIDES for output in _OUTPUTS]
    outputs = dict(zip(names, load().run(names, {"input": canvas[None]}), strict=True))
    all_boxes = []
    all_landmarks = []
    all_scores = []
    for stride in _STRIDES:
        scores = np.sqrt(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
        cells = np.flatnonzero(scores >= _LEAST_SCORE)
        rows, columns = np.divmod(cells, canvas.shape[2] // stride)
        corners = np.stack([columns, rows], axis=1)
        encoded = outputs[f"bbox_{stride}"][0, cells]
        centres = stride * (corners + encoded[:, :2])
        sizes = stride * np.exp(encoded[:, 2:])
        offsets = outputs[f"kps_{stride}"][0, cells].reshape(-1, 5, 2)
        all_boxes.append(np.hstack([centres - sizes / 2, sizes]))
        all_landmarks.append(stride * (corners[:, None] + offsets))
        all_scores.append(scores[cells])
    found = np.concatenate(all_boxes)
    landmarks = np.concatenate(all_landmarks)
    scores = np.concatenate(all_scores)
    return [Face(found[i], landmarks[i], float(scores[i])) for i in boxes.distinct(found, scores)]
