"""Scaling each feature, and centring each person."""

from typing import NamedTuple

import numpy as np


class Scaler(NamedTuple):
    """x ↦ (x − shift)·factor, in float32."""

    shift: np.ndarray
    factor: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        scaled = np.subtract(x, self.shift, dtype=np.float32)
        scaled *= self.factor
        return scaled


_FIXED = {"none": (0, 1), "unit": (0, 1 / 255), "symmetric": (127.5, 2 / 255)}
_CHUNK = 256


def fit_scaler(x: np.ndarray, kind: str) -> Scaler:
    """A feature that is constant in `x` maps to 0 under `minmax` and `zscore`."""
    if kind in _FIXED:
        return Scaler(*(np.full(x.shape[1], value, np.float32) for value in _FIXED[kind]))
    low, high = np.float64(x.min(axis=0)), np.float64(x.max(axis=0))
    shift, spread = (low + high) / 2, (high - low) / 2
    if kind == "zscore":
        # Moments about the midrange, a chunk at a time: little cancellation, and no copy of x in float64.
        moments = np.zeros((2, x.shape[1]))
        shift = np.float32(shift)
        for start in range(0, len(x), _CHUNK):
            chunk = x[start : start + _CHUNK] - shift
            moments += chunk.sum(axis=0), np.einsum("ij,ij->j", chunk, chunk)
        mean = moments[0] / len(x)
        shift, spread = shift + mean, np.sqrt((moments[1] - len(x) * mean**2).clip(0) / max(len(x) - 1, 1))
    varies = (high - low > 1e-6 * np.maximum(abs(low), abs(high))) & (spread > 0)
    return Scaler(np.float32(shift), np.float32(varies / np.where(varies, spread, 1)))


def center_people(x: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Take each person's own mean from their rows, which lie along the last axis but one. It uses no labels."""
    centred = x.astype(np.float32)
    for person in np.unique(subjects):
        mine = subjects == person
        centred[..., mine, :] -= centred[..., mine, :].mean(axis=-2, keepdims=True)
    return centred
