"""How alike two thumbnails are, by measures that saving again or resizing hardly changes.

All of them start from a sketch: the thumbnail blurred, which removes most JPEG noise, and halved in size.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from jaxface.base.machine import blas_threads_for
from jaxface.data.copies.thumbnails import SIDE

_SKETCH_SIDE = SIDE // 2
# The Gaussian's standard deviation, in pixels of the thumbnail.
_BLUR = 1.5
# A signature keeps the spatial frequencies below this many half-waves across the image.
_HIGHEST_FREQUENCY = 10
# JPEG at quality 50 moves a sketch of a 48×48 image by up to about this many grey levels.
_MOST_DIFFERENCE = 5.0
# Resizing is only roughly a blur, so this share of the blur that is found may remain as a difference.
_BLUR_ALLOWANCE = 0.5
# Batches stay in the processor's cache.
_BATCH = 128


def contrasts(thumbnails: np.ndarray) -> np.ndarray:
    """For each image, the grey levels from the darkest part of its sketch to the brightest."""
    found = np.empty(len(thumbnails), np.float32)
    for batch in _batches(len(thumbnails)):
        found[batch] = np.ptp(_sketch(thumbnails[batch]), axis=(1, 2))
    return found


def signatures(thumbnails: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A unit vector for each of `rows`. Dot products are correlations of the band-passed images.

    The band leaves out noise, and plays down the broad shading that all faces share. No row may be flat.
    """
    band = _band()
    vectors = np.empty((len(rows), band.shape[1]), np.float32)
    for batch in _batches(len(rows)):
        passed = _sketch(thumbnails[rows[batch]]).reshape(-1, _SKETCH_SIDE**2) @ band
        lengths = np.sqrt(np.vecdot(passed, passed))
        vectors[batch] = passed / lengths[:, None].clip(min=np.finfo(np.float32).tiny)
    return vectors


def match_everywhere(thumbnails: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Whether each (pair, 2) of rows differs nowhere by more than noise, brightness and sharpness explain.

    Two shots before a fixed camera can correlate as well as copies do, but they differ clearly where something moved.
    """
    matches = np.empty(len(pairs), bool)
    for batch in _batches(len(pairs)):
        first = _sketch(thumbnails[pairs[batch, 0]])
        second = _sketch(thumbnails[pairs[batch, 1]])
        difference = (first - second).reshape(len(first), -1)
        difference -= difference.mean(axis=1, keepdims=True)
        # A slight blur adds a multiple of the image's Laplacian. The multiple is fitted by least squares.
        laplacian = _laplacian(first + second).reshape(len(first), -1)
        multiple = np.vecdot(difference, laplacian) / np.vecdot(laplacian, laplacian)
        blur = multiple[:, None] * laplacian
        allowed = _MOST_DIFFERENCE + _BLUR_ALLOWANCE * abs(blur).max(axis=1)
        matches[batch] = abs(difference - blur).max(axis=1) <= allowed
    return matches


def _batches(count: int) -> Iterator[slice]:
    """Slices that cover `count` rows. While they are gone through, BLAS keeps to the threads for one batch."""
    with blas_threads_for(_BATCH * SIDE**3):
        for start in range(0, count, _BATCH):
            yield slice(start, start + _BATCH)


def _sketch(thumbnails: np.ndarray) -> np.ndarray:
    weights = _blur_and_halve()
    narrow = thumbnails.reshape(-1, SIDE).astype(np.float32) @ weights
    return weights.T @ narrow.reshape(-1, SIDE, _SKETCH_SIDE)


def _laplacian(sketches: np.ndarray) -> np.ndarray:
    second_difference = _second_difference()
    return second_difference @ sketches + sketches @ second_difference


@cache
def _blur_and_halve() -> np.ndarray:
    """(thumbnail pixel, sketch pixel): Gaussian weights along one axis."""
    centres = 2 * np.arange(_SKETCH_SIDE) + 0.5
    distance = (np.arange(SIDE)[:, None] - centres[None, :]) / _BLUR
    # Far tails would be subnormal numbers, which processors multiply slowly.
    weights = np.where(abs(distance) < 4, np.exp(-(distance**2) / 2), 0)
    return (weights / weights.sum(axis=0, keepdims=True)).astype(np.float32)


@cache
def _second_difference() -> np.ndarray:
    """The second difference along one axis of a sketch, up to its sign, with the edges repeated."""
    first_difference = np.diff(np.eye(_SKETCH_SIDE, dtype=np.float32), axis=0)
    return first_difference.T @ first_difference


@cache
def _band() -> np.ndarray:
    """(sketch pixel, wave): the low cosine waves, each weighted by its frequency."""
    positions = (np.arange(_SKETCH_SIDE) + 0.5) / _SKETCH_SIDE
    waves = []
    for down, across in np.ndindex(_HIGHEST_FREQUENCY, _HIGHEST_FREQUENCY):
        frequency = np.hypot(down, across)
        if 0 < frequency < _HIGHEST_FREQUENCY:
            wave = np.outer(np.cos(np.pi * down * positions), np.cos(np.pi * across * positions))
            waves.append(frequency * wave.ravel() / np.linalg.norm(wave))
    return np.stack(waves, axis=1).astype(np.float32)
