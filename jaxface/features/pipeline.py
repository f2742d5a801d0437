"""Fitting a front on a fold's training rows, with each stage shared between the settings that agree on it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxface.data import limits
from jaxface.data.cohort import Cohort
from jaxface.data.splits import Fold
from jaxface.errors import InputError
from jaxface.features import augment, descriptors
from jaxface.features.front import Fitted, Front, describe, to_vectors
from jaxface.features.scaling import fit_scaler
from jaxface.features.subspace import DEFAULT_DIMS, Principal, components_needed, fit_subspace, principal
from jaxface.spec.schema import Image, Setting

_COMPONENTS = 200


class Labelled(NamedTuple):
    x: np.ndarray
    labels: np.ndarray


class Inputs(NamedTuple):
    """A fold as a model sees it. Augmented copies follow the original rows in `train`."""

    fitted: Fitted
    train: Labelled
    validation: Labelled
    test: Labelled


def input_shape(setting: Setting, cohort: Cohort) -> tuple[int, ...]:
    """The shape of one input to the model, or near it where the data decides. Refuses what cannot work."""
    image, augment, features, projection, model, _ = setting
    pixels = cohort.pixels[image.view]
    if pixels.ndim == 2 and (
        image != Image() or augment.copies or features.kind != "pixels" or model.kind == "convnet"
    ):
        raise InputError(
            f"{cohort.source} holds features, not images; leave out [image], [augment], features.kind and convnets."
        )
    if model.distance == "chi2" and pixels.ndim == 2 and pixels.min() < 0:
        raise InputError(
            f"model.distance = 'chi2' needs features that are never negative, unlike those of {cohort.source}."
        )
    layout = descriptors.kind_of(features).layout(features, pixels.shape[1:])
    length = math.prod(layout)
    limits.check_held(
        4 * length * len(pixels) * (1 + augment.copies), "the features", "use smaller images or fewer augment.copies"
    )
    if projection.kind != "none":
        return (min(length, projection.dims or DEFAULT_DIMS, len(pixels) * (1 + augment.copies)),)
    return layout if model.kind == "convnet" else (length,)


class Pipeline:
    """Remembers the last result of each stage, so work is shared when jobs come in pipeline order."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        self._last: dict[str, tuple[Any, Any]] = {}

    def remember(self, stage: str, key: Any, compute: Callable[[], Any]) -> Any:
        entry = self._last.get(stage)
        if entry is None or entry[0] != key:
            entry = self._last[stage] = None, None  # frees the old result before the new one is made
            entry = self._last[stage] = key, compute()
        return entry[1]

    def inputs(self, front: Front, fold: Fold) -> Inputs:
        rows = tuple(part.tobytes() for part in fold[:3])
        scaled = self.remember("scaled", (front[:3], rows), lambda: self._scaled(front, fold))
        if front.projection.kind == "none":
            return scaled
        # One PCA serves every method: taking a few more components than asked for costs little.
        count = -(-components_needed(front.projection, scaled.train.labels) // _COMPONENTS) * _COMPONENTS
        pca, scores = self.remember("pca", (front[:3], rows, count), lambda: _reduced(scaled, count))

        def projected() -> Inputs:
            subspace, directions = fit_subspace(pca, scaled.train.labels, front.projection)
            parts = (
                Labelled((x[:, : len(directions)] @ directions).astype(np.float32), labels) for x, labels in scores
            )
            return Inputs(scaled.fitted._replace(subspace=subspace), *parts)

        return self.remember("projected", (front, rows), projected)

    def _scaled(self, front: Front, fold: Fold) -> Inputs:
        cohort, kind = self.cohort, descriptors.kind_of(front.features)
        unscaled = (*front[:2], front.features.model_copy(update={"scaling": None, "center": None}))
        described, labels = self.remember("described", unscaled, lambda: self._described(front))
        copy, position = np.nonzero(labels[:, fold.train] >= 0)
        train = copy, fold.train[position]

        windows = None
        if hasattr(kind, "select"):
            key = (unscaled, fold.train.tobytes())
            windows = self.remember(
                "windows", key, lambda: kind.select(described[train], labels[train], front.features)
            )
        x = described
        if windows is not None or front.features.center != "none":
            key = (unscaled, front.features.center, windows is not None and windows.tobytes())  # type: ignore[assignment]
            x = self.remember(
                "vectors", key, lambda: np.stack([to_vectors(d, front, windows, cohort.subjects) for d in described])
            )
        scaler = fit_scaler(rows := x[train], front.features.scaling)
        held_out = (Labelled(scaler(x[0, part]), cohort.labels[part]) for part in (fold.validation, fold.test))
        return Inputs(Fitted(windows, scaler, None), Labelled(scaler(rows), labels[train]), *held_out)

    def _described(self, front: Front) -> tuple[np.ndarray, np.ndarray]:
        """(copy, image, ...) descriptions, and (copy, image) labels with −1 for a copy that has none."""
        cohort, copies = self.cohort, range(1 + front.augment.copies)
        pixels = cohort.pixels[front.image.view]
        original = describe(pixels, front)
        if len(copies) == 1:
            return original[None], cohort.labels[None]
        described = np.repeat(original[None], len(copies), axis=0)
        for copy in copies[1:]:
            described[copy] = describe(augment.altered(pixels, front.augment, copy), front)
        mirrored = cohort.mirror_classes()[cohort.labels] if front.augment.mirror else cohort.labels
        return described, np.stack(
            [mirrored if augment.is_mirrored(front.augment, copy) else cohort.labels for copy in copies]
        )


def _reduced(scaled: Inputs, count: int) -> tuple[Principal, list[Labelled]]:
    """The PCA of a fold's training rows, and each part of the fold in its terms."""
    pca = principal(scaled.train.x, count)
    held_out = [Labelled((x - pca.mean) @ pca.components, labels) for x, labels in (scaled.validation, scaled.test)]
    return pca, [Labelled(pca.scores, scaled.train.labels), *held_out]
