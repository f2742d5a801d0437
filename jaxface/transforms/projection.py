"""Linear subspaces, in float64 NumPy: one PCA, then any method on its leading components."""

import copy
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxface.base.errors import InputError, suggest
from jaxface.base.machine import blas_threads_for
from jaxface.interfaces.examples import Examples, FoldData, Memo, Parts
from jaxface.interfaces.keys import Count, Keys, Parameters, checked_value, parameters
from jaxface.interfaces.transform import Shape, State, Transform
from jaxface.transforms import methods

# One PCA serves every method: taking a few more components than asked for costs little.
_COMPONENTS_AT_ONCE = 200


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


@dataclass(frozen=True)
class Projection(Transform):
    """The first `dims` directions that a method finds among `pre_pca` principal components."""

    method: Callable
    keys: Keys = field(default_factory=Keys)
    dims: Count = 30
    pre_pca: Count | None = None
    saved: ClassVar[tuple[str, ...]] = ("mean", "basis")

    def fit(self, train: Examples) -> State:
        return self.fit_fold(FoldData(Parts(train), (), Memo()))[0]

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        return Subspace(**state).transform(x.reshape(len(x), -1)).astype(np.float32)

    def output_shape(self, shape: Shape, rows: int) -> Shape:
        return (min(math.prod(shape), self.dims, rows),)

    def fit_fold(self, data: FoldData) -> tuple[State, Parts]:
        """Settings on one fold share the PCA, and those that differ only in `dims` share the method's work."""
        labels = data.parts.train.y
        if labels.ndim > 1:  # regression, whose methods use no classes
            labels = np.zeros(len(labels), int)
        needed = self._components_needed(labels)
        count = math.ceil(needed / _COMPONENTS_AT_ONCE) * _COMPONENTS_AT_ONCE
        pca, reduced = data.memo.get("pca", count, lambda: _reduce(data.parts, count))
        scores = np.ascontiguousarray(pca.scores[:, :needed])

        def directions_so_far() -> Any:
            return itertools.tee(self.method(scores, labels, **self.keys), 1)[0]  # each copy starts at the first

        with blas_threads_for(scores.size * len(scores)):
            found = data.memo.get("directions", (self.method, self.keys, needed), directions_so_far)
            directions = np.array(list(itertools.islice(copy.copy(found), self.dims))).T
            if not directions.size:
                raise InputError(
                    f"{self.method.__name__} finds no direction in this data; "
                    "it needs two classes, with images that differ."
                )
            basis = pca.components[:, : len(directions)] @ directions
            peaks = basis[abs(basis).argmax(axis=0), np.arange(basis.shape[1])]
            scales = np.sign(peaks) / np.linalg.norm(basis, axis=0)
            directions = directions * scales
            parts = reduced.map(lambda part: part._replace(x=np.float32(part.x[:, : len(directions)] @ directions)))
        return {"mean": pca.mean, "basis": basis * scales}, parts

    def _components_needed(self, labels: np.ndarray) -> int:
        """By default far fewer than the textbook m − c, which overfits where there are more features than images."""
        if self.method is methods.pca:
            return self.dims
        rows = len(labels)
        classes = len(np.unique(labels))
        return min(self.pre_pca or max(20, round(3 * rows**0.5), classes), max(rows - classes, 1))


def projection_keys(method: Callable, given: Any) -> Parameters:
    """The keys of `[projection]` that a method uses, beside those that are given."""
    keys = parameters(Projection, skip=2) | parameters(method, skip=2)
    if method is methods.pca:
        del keys["pre_pca"]
    if "radius" in given and "radius" in keys:
        del keys["neighbors"]
    return keys


def make_projection(method: Callable, keys: Keys) -> Projection:
    sizes = {name: keys[name] for name in ("dims", "pre_pca") if name in keys}
    return Projection(method, keys.without(sizes), **sizes)


def fit_projection(x: ArrayLike, labels: ArrayLike | None = None, kind: str = "pca", **options: Any) -> Subspace:
    """Fit a linear subspace to the rows of `x`, in float64 NumPy.

    Args:
        x: the data, as (example, feature).
        labels: a class for each row. `pca`, `lpp` and `onpp` need none.
        kind: the method, as for the key `projection.kind`.
        options: the other keys of a sweep's `[projection]`. A `dims` larger than the data allows is capped.

    Returns:
        A subspace, with a `mean`, a `basis` and a method `transform(x)` that projects rows. The basis is
        (feature, dims), and its columns run from best to worst.

    Example:
        >>> x = faces.images(15, 16).reshape(len(faces), -1)
        >>> subspace = jaxface.fit_projection(x, faces.table["pose"], kind="lda", dims=3)
        >>> subspace.basis.shape
        (240, 3)
        >>> subspace.transform(x[:10]).shape
        (10, 3)
    """
    if kind not in methods.METHODS:
        raise InputError(f"projection.kind = {kind!r} is unknown; {suggest(kind, methods.METHODS)}")
    method = methods.METHODS[kind]
    given = {name: value for name, value in options.items() if value is not None}
    named = projection_keys(method, given)
    if unused := given.keys() - named.keys():
        raise InputError(f"the projection {kind!r} does not use {', '.join(sorted(unused))}; leave it out.")
    keys = Keys({name: checked_value(f"projection.{name}", named[name], value) for name, value in given.items()})
    x = np.asarray(x, np.float64)
    if x.ndim != 2 or len(x) < 2 or not np.isfinite(x).all():
        raise InputError(f"x has shape {x.shape}; it should be two or more rows of finite numbers.")
    if labels is None and (method in methods.UNSUPERVISED or keys.get("supervised") is False):
        labels = np.zeros(len(x))
    if labels is None or np.shape(labels) != (len(x),):
        raise InputError(f"{kind} needs one label for each of the {len(x)} rows.")
    codes = np.unique(np.asarray(labels), return_inverse=True)[1]
    return Subspace(**make_projection(method, keys).fit(Examples(x, codes)))


def principal(x: np.ndarray, count: int) -> Principal:
    """Up to `count` components with any variance, from whichever of XXᵀ and XᵀX is smaller."""
    mean = x.mean(axis=0, dtype=np.float64)
    rows = x - mean
    wide = rows.shape[0] < rows.shape[1]
    products = rows @ rows.T if wide else rows.T @ rows
    count = min(count, *rows.shape, len(x) - 1)
    values, vectors = np.linalg.eigh(products)
    if not values[-1] > 0:
        raise InputError("the training images are all alike, so there is nothing to project on.")
    rank = min(int((values > values[-1] * 1e-12).sum()), count)
    lengths = np.sqrt(values[::-1][:rank])
    vectors = np.ascontiguousarray(vectors[:, ::-1][:, :rank])
    if wide:
        return Principal(mean, rows.T @ (vectors / lengths), vectors * lengths)
    return Principal(mean, vectors, rows @ vectors)


def _reduce(parts: Parts, count: int) -> tuple[Principal, Parts]:
    """The PCA of a fold's training rows, and each part of the fold in its terms."""
    pca = principal(parts.train.x.reshape(len(parts.train.x), -1), count)
    held_out = parts._replace(train=None).map(
        lambda part: part._replace(x=(part.x.reshape(len(part.x), -1) - pca.mean) @ pca.components)
    )
    return pca, held_out._replace(train=parts.train._replace(x=pca.scores))
