"""Evening out the light of each image on its own. The result is grey levels again."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from jaxface.interfaces.transform import State, Transform

_GREY = 128
_CONTRAST = 48
_CHUNK = 256


@dataclass(frozen=True)
class Lighting(Transform):
    lighting: Literal["none", "global", "local"] = "none"
    per_image: ClassVar[bool] = True

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        return normalize(x, self.lighting)


def normalize(images: np.ndarray, kind: str) -> np.ndarray:
    """`global` fixes each image's mean and contrast; `local` does so around each pixel."""
    if kind == "none":
        return images
    if images.ndim == 4:
        return np.stack([normalize(images[..., channel], kind) for channel in range(images.shape[3])], axis=3)
    out = np.empty_like(images)
    for start in range(0, len(images), _CHUNK):
        pixels = images[start : start + _CHUNK].astype(np.float32)
        out[start : start + _CHUNK] = np.rint(_GREY + _CONTRAST * _standardize(pixels, kind)).clip(0, 255)
    return out


def _standardize(pixels: np.ndarray, kind: str) -> np.ndarray:
    def around(values: np.ndarray) -> np.ndarray:
        if kind == "global":
            return values.mean(axis=(1, 2), keepdims=True)
        sigma = min(values.shape[1:]) / 12
        return _blur(values.shape[1], sigma) @ values @ _blur(values.shape[2], sigma).T

    centred = pixels - around(pixels)
    spread = np.sqrt(around(centred**2))
    # Half of the divisor is the image's average spread, so that flat regions stay flat.
    return centred / ((spread + spread.mean(axis=(1, 2), keepdims=True)) / 2 + 1e-3)


def _blur(size: int, sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * np.minimum(np.subtract.outer(np.arange(size), np.arange(size)) ** 2 / sigma**2, 50))
    return np.float32(weights / weights.sum(axis=1, keepdims=True))
