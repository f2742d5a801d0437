"""Linear subspaces, in float64 NumPy: one PCA, then any method on its leading components."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxface.errors import InputError
from jaxface.spec.schema import Projection
from jaxface.spec.settings import projection_keys
from jaxface.system import blas_threads_for

DEFAULT_DIMS = 30
_UNSUPERVISED = ("pca", "lpp", "onpp")


class Subspace(NamedTuple):
    """`basis` is (features, dims). Its columns run from best to worst, with unit length and a positive peak."""

    mean: np.ndarray
    basis: np.ndarray

    def transform(self, x: ArrayLike) -> np.ndarray:
        return (np.asarray(x) - self.mean) @ self.basis


class Principal(NamedTuple):
    """A PCA: its leading components as columns, and the training rows in their terms."""

    mean: np.ndarray
    components: np.ndarray
    scores: np.ndarray


def fit_projection(x: ArrayLike, labels: ArrayLike | None = None, kind: str = "pca", **options: Any) -> Subspace:
    """Fit `kind` to the rows of `x`. `options` are the keys of a sweep's `[projection]`.

    A `dims` larger than the data allows is capped, as the shape of the basis shows.
    """
    given = Projection.checked({"kind": kind, **{k: v for k, v in options.items() if v is not None}}).used()
    keys = projection_keys(given)
    if unused := given.keys() - keys.keys() or ({"none"} & {kind}):
        raise InputError(f"the projection {kind!r} does not use {', '.join(unused)}; leave it out.")
    spec = Projection(**{key: value for key, value in (keys | given).items() if value is not None})
    x = np.asarray(x, np.float64)
    if x.ndim != 2 or len(x) < 2 or not np.isfinite(x).all():
        raise InputError(f"x has shape {x.shape}; it should be two or more rows of finite numbers.")
    if labels is None and (kind in _UNSUPERVISED or spec.supervised is False):
        labels = np.zeros(len(x))
    if labels is None or np.shape(labels) != (len(x),):
        raise InputError(f"{kind} needs one label for each of the {len(x)} rows.")
    codes = np.unique(np.asarray(labels), return_inverse=True)[1]
    return fit_subspace(principal(x, components_needed(spec, codes)), codes, spec)[0]


def components_needed(spec: Projection, labels: np.ndarray) -> int:
    """By default far fewer than the textbook m − c, which overfits where there are more features than images."""
    if spec.kind == "pca":
        return spec.dims or DEFAULT_DIMS
    rows, classes = len(labels), len(np.unique(labels))
    return min(spec.pre_pca or max(20, round(3 * rows**0.5), classes), max(rows - classes, 1))


def principal(x: np.ndarray, count: int) -> Principal:
    """Up to `count` components with any variance, from whichever of XXᵀ and XᵀX is smaller."""
    mean = x.mean(axis=0, dtype=np.float64)
    rows = x - mean
    wide, size = rows.shape[0] < rows.shape[1], min(rows.shape)
    products, count = rows @ rows.T if wide else rows.T @ rows, min(count, size, len(x) - 1)
    values, vectors = np.linalg.eigh(products)
    if not values[-1] > 0:
        raise InputError("the training images are all alike, so there is nothing to project on.")
    rank = min(int((values > values[-1] * 1e-12).sum()), count)
    lengths, vectors = np.sqrt(values[::-1][:rank]), np.ascontiguousarray(vectors[:, ::-1][:, :rank])
    if wide:
        return Principal(mean, rows.T @ (vectors / lengths), vectors * lengths)
    return Principal(mean, vectors, rows @ vectors)


def fit_subspace(pca: Principal, labels: np.ndarray, spec: Projection) -> tuple[Subspace, np.ndarray]:
    """The subspace, and its basis in terms of the leading principal components."""
    scores = np.ascontiguousarray(pca.scores[:, : components_needed(spec, labels)])
    directions, dims = np.eye(scores.shape[1]), spec.dims or DEFAULT_DIMS
    if spec.kind != "pca":
        from jaxface.features import methods

        with blas_threads_for(scores.size * len(scores)):
            directions = getattr(methods, spec.kind)(scores, labels, spec, dims)[:, :dims]
    if not directions.size:
        raise InputError(f"{spec.kind} finds no direction in this data; it needs two classes, with images that differ.")
    basis = pca.components[:, : len(directions)] @ directions
    peaks = basis[abs(basis).argmax(axis=0), np.arange(basis.shape[1])]
    scales = np.sign(peaks) / np.linalg.norm(basis, axis=0)
    return Subspace(pca.mean, basis * scales), directions * scales
