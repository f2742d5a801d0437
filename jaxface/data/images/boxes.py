"""Geometry of boxes, which are (x, y, width, height) in pixels from an image's top left corner."""

import numpy as np

# Two boxes show one face if they share more than this much of the smaller one.
_MOST_OVERLAP = 0.5


def square(box: np.ndarray) -> np.ndarray:
    """The square with the box's centre and its longer side."""
    side = float(box[2:].max())
    corner = box[:2] + (box[2:] - side) / 2
    return np.array([*corner, side, side])


def grow(box: np.ndarray, margin: float) -> np.ndarray:
    """The box with a share of its size added on each side."""
    return np.concatenate([box[:2] - margin * box[2:], box[2:] * (1 + 2 * margin)])


def distinct(boxes: np.ndarray, merits: np.ndarray) -> list[int]:
    """The rows left when each group of overlapping boxes keeps its best (non-maximum suppression), best first."""
    starts = boxes[:, :2]
    ends = starts + boxes[:, 2:]
    areas = boxes[:, 2:].prod(axis=1)
    kept = []
    waiting = np.argsort(-merits, kind="stable")
    while len(waiting):
        best = int(waiting[0])
        kept.append(best)
        rest = waiting[1:]
        shared_size = np.minimum(ends[rest], ends[best]) - np.maximum(starts[rest], starts[best])
        shared_area = shared_size.clip(min=0).prod(axis=1)
        waiting = rest[shared_area <= _MOST_OVERLAP * np.minimum(areas[rest], areas[best])]
    return kept
