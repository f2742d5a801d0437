"""Linear subspaces, in float64 NumPy: one PCA, then any method on its leading components."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxface.errors import InputError
from jaxface.spec.schema import Projection
from jaxface.spec.settings import projection_keys

DEFAULT_DIMS = 30
_UNSUPERVISED = ("pca", "lpp", "onpp")


class Subspace(NamedTuple):
    """`basis` is (features, dims). Its columns run from best to worst, with unit length and a positive peak."""

    mean: np.ndarray
    basis: np.ndarray

    def transform(self, x: ArrayLike) -> np.ndarray:
        return (np.asarray(x) - self.mean) @ self.basis


class Principal(NamedTuple):
    """A PCA. The components are `rows.T @ mixture`, which is never formed in full for wide data."""

    mean: np.ndarray
    scores: np.ndarray
    mixture: np.ndarray
    rows: np.ndarray | None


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
    return fit_subspace(principal(x), np.unique(np.asarray(labels), return_inverse=True)[1], spec)


def principal(x: np.ndarray) -> Principal:
    """Every component with any variance, from whichever of XXᵀ and XᵀX is smaller."""
    mean = x.mean(axis=0, dtype=np.float64)
    rows = x - mean
    wide = rows.shape[0] < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    if not values[-1] > 0:
        raise InputError("the training images are all alike, so there is nothing to project on.")
    rank = min(int((values > values[-1] * 1e-12).sum()), len(x) - 1)
    lengths, vectors = np.sqrt(values[::-1][:rank]), np.ascontiguousarray(vectors[:, ::-1][:, :rank])
    return (
        Principal(mean, vectors * lengths, vectors / lengths, rows)
        if wide
        else Principal(mean, rows @ vectors, vectors, None)
    )


def default_pre_pca(samples: int) -> int:
    """Far fewer components than the textbook m − c, which overfits whenever there are more features than images."""
    return max(20, round(3 * samples**0.5))


def fit_subspace(pca: Principal, labels: np.ndarray, spec: Projection) -> Subspace:
    dims, classes = spec.dims or DEFAULT_DIMS, len(np.unique(labels))
    if spec.kind == "pca":
        basis = pca.mixture[:, :dims]
    else:
        from jaxface.features import methods

        # Supervised methods need m − c; a class to each image would otherwise leave nothing.
        kept = min(spec.pre_pca or max(default_pre_pca(len(labels)), classes), max(len(labels) - classes, 1))
        directions = getattr(methods, spec.kind)(np.ascontiguousarray(pca.scores[:, :kept]), labels, spec, dims)
        basis = pca.mixture[:, :kept] @ directions[:, :dims]
    if not basis.size:
        raise InputError(f"{spec.kind} finds no direction in this data; it needs two classes, with images that differ.")
    basis = basis if pca.rows is None else pca.rows.T @ basis
    peaks = basis[abs(basis).argmax(axis=0), np.arange(basis.shape[1])]
    return Subspace(pca.mean, basis * np.sign(peaks) / np.linalg.norm(basis, axis=0))
