"""Scaling each feature, and centring each person."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from jaxface.interfaces.examples import Examples
from jaxface.interfaces.transform import State, Transform

_FIXED = {"none": (0, 1), "unit": (0, 1 / 255), "symmetric": (127.5, 2 / 255)}
_CHUNK = 256


@dataclass(frozen=True)
class Scaling(Transform):
    """x ↦ (x − shift)·factor, in float32. Under `minmax` and `zscore`, a feature that is constant maps to 0."""

    scaling: Literal["none", "unit", "symmetric", "minmax", "zscore"] = "zscore"
    saved: ClassVar[tuple[str, ...]] = ("shift", "factor")

    def fit(self, train: Examples) -> State:
        x = train.x.reshape(len(train.x), -1)
        if self.scaling in _FIXED:
            shift, factor = (np.full(x.shape[1], value, np.float32) for value in _FIXED[self.scaling])
            return {"shift": shift, "factor": factor}
        low = np.float64(x.min(axis=0))
        high = np.float64(x.max(axis=0))
        shift = (low + high) / 2
        spread = (high - low) / 2
        if self.scaling == "zscore":
            shift, spread = _moments(x, np.float32(shift))
        varies = (high - low > 1e-6 * np.maximum(abs(low), abs(high))) & (spread > 0)
        return {"shift": np.float32(shift), "factor": np.float32(varies / np.where(varies, spread, 1))}

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        scaled = np.subtract(x.reshape(len(x), -1), state["shift"], dtype=np.float32)
        scaled *= state["factor"]
        return scaled.reshape(x.shape)


@dataclass(frozen=True)
class Centring(Transform):
    """Take each person's own mean from their rows. It uses no labels."""

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        assert people is not None
        centred = x.astype(np.float32)
        order = np.argsort(people, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(people[order])) + 1):
            centred[rows] -= centred[rows].mean(axis=0)
        return centred


def _moments(x: np.ndarray, midrange: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation. Sums about the midrange cancel little, and chunks need no copy of x."""
    sums = np.zeros(x.shape[1])
    squares = np.zeros(x.shape[1])
    for start in range(0, len(x), _CHUNK):
        chunk = x[start : start + _CHUNK] - midrange
        sums += chunk.sum(axis=0)
        squares += np.einsum("ij,ij->j", chunk, chunk)
    mean = sums / len(x)
    return midrange + mean, np.sqrt((squares - len(x) * mean**2).clip(0) / max(len(x) - 1, 1))
