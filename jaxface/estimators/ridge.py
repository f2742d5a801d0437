"""Ridge regression, linear or with an RBF kernel. Classes are regressed on as 1 for the true one and 0 elsewhere."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxface.estimators.kernels import ClassWeight, Gamma, Geometry, Kernel, KernelMachine, Solution, chunks
from jaxface.interfaces.keys import Positive
from jaxface.interfaces.task import Task


class _System(NamedTuple):
    """(matrix + penalty · I) w = right, for rows that are weighted and, if linear, centred on their weighted mean."""

    matrix: np.ndarray
    right: np.ndarray
    input_mean: np.ndarray
    target_mean: np.ndarray


@dataclass(frozen=True)
class Ridge(KernelMachine):
    """scikit-learn's `Ridge` or `RidgeClassifier`, or under RBF its `KernelRidge`, which has no intercept.

    Attributes:
        penalty: their `alpha`.
        gamma: of the RBF kernel exp(−γ‖a − b‖²). "scale" is 1 / (features × the variance of all values).
    """

    penalty: Positive = 1.0
    kernel: Kernel = "linear"
    gamma: Gamma = "scale"
    class_weight: ClassWeight = None

    def is_primal(self, rows: int, features: int) -> bool:
        return self.kernel == "linear" and rows > features

    def solve(self, geometry: Geometry, task: Task) -> Solution:
        gamma = self.gamma_on(geometry)
        is_primal = self.is_primal(*geometry.x.shape)
        weights = np.ones(len(geometry.y))
        if self.class_weight == "balanced":
            weights = task.class_weights(geometry.y)[geometry.y]

        def build() -> _System:
            targets = task.ideal_scores(geometry.y).astype(np.float64)
            return _primal(geometry, targets, weights) if is_primal else _dual(geometry, targets, weights, gamma)

        system = geometry.memo.get("ridge", (gamma, self.class_weight), build)
        solved = _solve(system, self.penalty)
        if not is_primal:
            solved *= np.sqrt(weights)[:, None]
            if gamma is None:  # in terms of rows that are centred on the plain mean
                solved -= np.outer(weights / weights.sum(), solved.sum(axis=0))
        return Solution(solved, system.target_mean - system.input_mean @ solved, is_dual=not is_primal)


def _dual(geometry: Geometry, targets: np.ndarray, weights: np.ndarray, gamma: float | None) -> _System:
    matrix = geometry.kernel(gamma).copy()
    input_mean = np.zeros(len(targets))
    target_mean = np.zeros(targets.shape[1])
    if gamma is None:
        shares = weights / weights.sum()
        input_mean = shares @ matrix
        target_mean = shares @ targets
        matrix -= input_mean
        matrix -= (input_mean - shares @ input_mean)[:, None]
    roots = np.sqrt(weights)
    matrix *= roots
    matrix *= roots[:, None]
    return _System(matrix, roots[:, None] * (targets - target_mean), input_mean, target_mean)


def _primal(geometry: Geometry, targets: np.ndarray, weights: np.ndarray) -> _System:
    """A chunk of rows at a time, so that the data is never copied whole."""
    features = geometry.x.shape[1]
    target_mean = weights @ targets / weights.sum()
    matrix = np.zeros((features, features))
    right = np.zeros((features, targets.shape[1]))
    input_mean = np.zeros(features)
    for x, own_targets, own_weights in zip(chunks(geometry.x), chunks(targets), chunks(weights), strict=True):
        roots = np.sqrt(own_weights).astype(geometry.dtype)
        rows = geometry.centred(x)
        rows *= roots[:, None]
        matrix += rows.T @ rows
        right += rows.T @ (roots[:, None] * (own_targets - target_mean)).astype(geometry.dtype)
        input_mean += roots @ rows / weights.sum()
    matrix -= np.outer(weights.sum() * input_mean, input_mean)
    return _System(matrix, right, input_mean, target_mean)


def _solve(system: _System, penalty: float) -> np.ndarray:
    from scipy import linalg

    def penalised() -> np.ndarray:
        matrix = system.matrix.copy().T  # symmetric, and now in LAPACK's order
        matrix[np.diag_indices_from(matrix)] += penalty
        return matrix

    try:
        factor = linalg.cho_factor(penalised(), lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:  # the penalty is lost in the rounding of the products
        return linalg.lstsq(penalised(), system.right, cond=1e-6)[0]
    return linalg.cho_solve(factor, system.right, check_finite=False)
