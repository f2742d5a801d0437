"""The face to crop in each image of a set, found on every core."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxface.base.errors import InputError, some
from jaxface.data.detection.detect import assumed_face, find_faces, load_detector
from jaxface.data.images import boxes
from jaxface.data.images.faults import refuse, try_each
from jaxface.data.images.warp import TEMPLATE

MOST_MISSES = 0.25
# A sample of this size is searched first. If the set's misses are within MOST_MISSES,
# the chance that the sample's pass _HOPELESS_MISSES is below 1 in 100,000.
_SAMPLE = 64
_HOPELESS_MISSES = 0.5


class Detections(NamedTuple):
    """The largest face of each image. Where there is none, the box and the landmarks are those of `assumed_face`.

    Attributes:
        boxes: (image, 4), made square so that a crop keeps the face's shape.
        landmarks: (image, 5, 2).
        counts: how many faces each image shows.
    """

    boxes: np.ndarray
    landmarks: np.ndarray
    counts: np.ndarray

    def regions(self, crop: str) -> np.ndarray:
        """What `render` needs of each image for a crop."""
        if crop == "aligned":
            return self.landmarks
        if crop == "aligned+face":
            return np.concatenate([self.landmarks, self.boxes.reshape(-1, 2, 2)], axis=1)
        if crop == "eyes":
            return self.landmarks[:, :2].reshape(-1, 4)
        return self.boxes


def search(
    images: Sequence[str] | np.ndarray, names: Sequence[str], sizes: np.ndarray, detector: str, bits: int | None
) -> Detections:
    """Search every image, unless a sample of them shows that to be hopeless.

    Args:
        images: a file or pixels for each image.
        names: what messages call them.
        sizes: the (height, width) of each.
        detector: "yunet" or "cascade".
        bits: the depth of the set's deep images.
    """
    load_detector(detector)
    count = len(images)
    found = Detections(np.empty((count, 4)), np.empty((count, *TEMPLATE.shape)), np.zeros(count, int))

    def search_row(row: int) -> None:
        faces = find_faces(images[row], detector, bits)
        face = faces[0] if faces else assumed_face(*sizes[row])
        found.boxes[row] = boxes.square(face.box)
        found.landmarks[row] = face.landmarks
        found.counts[row] = len(faces)

    def search_rows(rows: np.ndarray) -> None:
        if faults := try_each(len(rows), lambda i: search_row(rows[i]), "Finding faces"):
            raise refuse([f"{names[rows[i]]}: {reason}" for i, reason in faults.items()])

    if count <= 2 * _SAMPLE:
        search_rows(np.arange(count))
        return found

    # A random sample, since every n-th image of a sorted set may have one pose.
    sample = np.sort(np.random.default_rng(0).choice(count, _SAMPLE, replace=False))
    search_rows(sample)
    missed = sample[found.counts[sample] == 0]
    if len(missed) > _HOPELESS_MISSES * _SAMPLE:
        raise too_many_misses(
            f"no face was found in {len(missed)} of a sample of {_SAMPLE} of the {count:,} images, "
            f"so the search was stopped: {some((names[row] for row in missed), 5)}.",
            detector,
        )
    search_rows(np.setdiff1d(np.arange(count), sample))
    return found


def too_many_misses(description: str, detector: str) -> InputError:
    """The error for a set that a detector cannot crop. `description` is a sentence that counts the misses."""
    if detector == "cascade":
        advice = "The cascade finds frontal faces only: use image.detector = 'yunet'"
    else:
        advice = "Check with `jaxface inspect` that the images show upright faces"
    return InputError(
        f"image.crop needs a face in each image, but {description} "
        f"{advice}, give boxes or eyes in a manifest, or use image.crop = 'none'."
    )
