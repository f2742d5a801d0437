"""Ridge regression, linear or with an RBF kernel. Classes are regressed on as 1 for the true one and 0 elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Literal, NamedTuple, Self

import numpy as np

from jaxface.base.machine import blas_threads_for
from jaxface.estimators import ordinal
from jaxface.estimators.kernels import ClassWeight, Gamma, Geometry, Kernel, KernelMachine, Solution, chunks
from jaxface.interfaces.estimator import Batch, Problem
from jaxface.interfaces.keys import Positive
from jaxface.interfaces.task import Task


class _System(NamedTuple):
    """The left side of (matrix + penalty · I) w = right.

    The rows are weighted and, if the kernel is linear, centred on their weighted mean.
    """

    matrix: np.ndarray
    input_mean: np.ndarray


@dataclass(frozen=True)
class Ridge(KernelMachine):
    """scikit-learn's `Ridge` or `RidgeClassifier`, or under RBF its `KernelRidge`, which has no intercept.

    Attributes:
        penalty: their `alpha`.
        gamma: of the RBF kernel exp(−γ‖a − b‖²). "scale" is 1 / (features × the variance of all values).
        estimate: in regression, the `mean` as in scikit-learn, or the `median` by ordinal regression.
    """

    penalty: Positive = 1.0
    kernel: Kernel = "linear"
    gamma: Gamma = "scale"
    class_weight: ClassWeight = None
    estimate: Literal["mean", "median"] = "mean"

    @classmethod
    def batches(cls, estimators: Sequence[Self], problem: Problem) -> list[Batch]:
        import_module("scipy.linalg")  # now, so that its BLAS is among those whose threads the engine limits
        return super().batches(estimators, problem)

    def is_primal(self, rows: int, features: int) -> bool:
        return self.kernel == "linear" and rows > features

    def solve(self, geometry: Geometry, task: Task) -> Solution:
        gamma = self.gamma_on(geometry)
        is_primal = self.is_primal(*geometry.x.shape)
        weights = np.ones(len(geometry.y))
        if self.class_weight == "balanced":
            weights = task.class_weights(geometry.y)[geometry.y]

        shares = weights / weights.sum()
        levels = ordinal.find_levels(geometry.y) if self.estimate == "median" else None
        targets = task.ideal_scores(geometry.y) if levels is None else ordinal.exceeds(geometry.y, levels)
        target_mean = shares @ targets if gamma is None else np.zeros(targets.shape[1])

        build = partial(_primal, geometry, weights) if is_primal else partial(_dual, geometry, weights, gamma)
        key = gamma, self.class_weight
        system = geometry.memo.get("system", key, build)
        solve = geometry.memo.get("factor", (key, self.penalty), lambda: _factorise(system.matrix, self.penalty))
        if is_primal:
            products = partial(_products_with_rows, geometry, weights[:, None] * (targets - target_mean))
            solved = solve(geometry.memo.get("right", (key, self.estimate), products))
        else:
            roots = np.sqrt(weights)[:, None]
            solved = roots * solve(roots * (targets - target_mean))
            if gamma is None:  # in terms of rows that are centred on the plain mean
                solved -= np.outer(shares, solved.sum(axis=0))
        return Solution(solved, target_mean - system.input_mean @ solved, is_dual=not is_primal, levels=levels)


def _dual(geometry: Geometry, weights: np.ndarray, gamma: float | None) -> _System:
    matrix = geometry.kernel(gamma)
    input_mean = np.zeros(len(weights))
    if (weights == 1).all():  # the rows are centred already
        return _System(matrix, input_mean)
    if gamma is None:
        shares = weights / weights.sum()
        input_mean = shares @ matrix
        matrix = matrix - input_mean - (input_mean - shares @ input_mean)[:, None]
    roots = np.sqrt(weights)
    return _System(matrix * roots * roots[:, None], input_mean)


def _primal(geometry: Geometry, weights: np.ndarray) -> _System:
    """A chunk of rows at a time, so that the data is never copied whole."""
    features = geometry.x.shape[1]
    matrix = np.zeros((features, features))
    input_mean = np.zeros(features)
    for x, own_weights in zip(chunks(geometry.x), chunks(weights), strict=True):
        roots = np.sqrt(own_weights).astype(geometry.dtype)
        rows = geometry.centred(x) * roots[:, None]
        matrix += rows.T @ rows
        input_mean += roots @ rows / weights.sum()
    matrix -= np.outer(weights.sum() * input_mean, input_mean)
    return _System(matrix, input_mean)


def _products_with_rows(geometry: Geometry, targets: np.ndarray) -> np.ndarray:
    """Xᵀ·targets, for the centred training rows X."""
    products = np.zeros((geometry.x.shape[1], targets.shape[1]))
    for x, own_targets in zip(chunks(geometry.x), chunks(targets), strict=True):
        products += geometry.centred(x).T @ own_targets.astype(geometry.dtype)
    return products


def _factorise(matrix: np.ndarray, penalty: float) -> Callable[[np.ndarray], np.ndarray]:
    """What solves (matrix + penalty · I) w = right for any right side."""
    from scipy import linalg

    def penalised() -> np.ndarray:
        summed = matrix.copy().T  # symmetric, and now in LAPACK's order
        summed[np.diag_indices_from(summed)] += penalty
        return summed

    try:
        with blas_threads_for(len(matrix) ** 3 / 6):
            factor = linalg.cho_factor(penalised(), lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:  # the penalty is lost in the rounding of the products
        return lambda right: linalg.lstsq(penalised(), right, cond=1e-6)[0]

    def solve(right: np.ndarray) -> np.ndarray:
        with blas_threads_for(len(matrix) * right.size):
            return linalg.cho_solve(factor, right.astype(matrix.dtype), check_finite=False)

    return solve
