"""The stages before a model, and how new images pass through them once they are fitted."""

from typing import NamedTuple

import numpy as np

from jaxface.features import descriptors, lighting
from jaxface.features.scaling import Scaler, center_people
from jaxface.features.subspace import Subspace
from jaxface.spec.schema import Augment, Features, Image, Projection, Setting


class Front(NamedTuple):
    """The stages of a setting that come before its model."""

    image: Image
    augment: Augment
    features: Features
    projection: Projection

    @classmethod
    def of(cls, setting: Setting) -> "Front":
        return cls(*setting[:4])


class Fitted(NamedTuple):
    """All that a front learns from training rows."""

    windows: np.ndarray | None
    scaler: Scaler
    subspace: Subspace | None


def describe(images: np.ndarray, front: Front) -> np.ndarray:
    return descriptors.kind_of(front.features).describe(
        lighting.normalize(images, front.image.lighting), front.features
    )


def to_vectors(
    described: np.ndarray, front: Front, windows: np.ndarray | None, subjects: np.ndarray | None
) -> np.ndarray:
    """Descriptions of each image as feature vectors, before scaling."""
    x = described if windows is None else descriptors.kind_of(front.features).extract(described, windows)
    return x if front.features.center == "none" or subjects is None else center_people(x, subjects)


def transform(images: np.ndarray, front: Front, fitted: Fitted, subjects: np.ndarray | None) -> np.ndarray:
    """New images as the model's inputs."""
    x = fitted.scaler(to_vectors(describe(images, front), front, fitted.windows, subjects))
    return x if fitted.subspace is None else fitted.subspace.transform(x).astype(np.float32)
