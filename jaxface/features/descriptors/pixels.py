"""The grey levels themselves, or the rows of an `.npz` of features."""

import numpy as np

from jaxface.spec.schema import Features


def layout(spec: Features, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape, 1)


def describe(images: np.ndarray, spec: Features) -> np.ndarray:
    return images.reshape(len(images), -1)
