"""What ridge and the SVM share: one Gram matrix for each fold, whatever the penalty and the kernel."""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from jaxface.base.terminal import Advance
from jaxface.data.storage import limits
from jaxface.estimators import ordinal
from jaxface.interfaces.estimator import Batch, Estimator, Problem, Runs, fit_each
from jaxface.interfaces.examples import Examples, FoldData, Memo
from jaxface.interfaces.keys import Positive
from jaxface.interfaces.progress import Status
from jaxface.interfaces.records import Fits, Params
from jaxface.interfaces.task import Task

Kernel = Literal["linear", "rbf"]
Gamma = Annotated[Positive | Literal["scale"], Field(union_mode="left_to_right")]
ClassWeight = Literal["none", "balanced"] | None
# Products smaller than this many multiplications are in float64, where that costs nothing that matters.
_EXACT_PRODUCTS = 2e8
_ROWS_AT_ONCE = 2048
_ROUNDING = 1e-6


class Solution(NamedTuple):
    """Decision values are (kernel row or centred input) @ `weights` + `intercept`.

    With `levels`, they are the chances that each target exceeds each of those, and the prediction is the median.
    """

    weights: np.ndarray
    intercept: np.ndarray
    is_dual: bool
    levels: np.ndarray | None = None


class Geometry:
    """A fold's training rows, centred, with the products that fits ask for. A `gamma` of None is the linear kernel."""

    def __init__(self, train: Examples) -> None:
        self.x = train.x.reshape(len(train.x), -1)
        self.y = train.y
        self.mean = _centre(self.x)
        is_small = self.x.size * min(self.x.shape) < _EXACT_PRODUCTS
        self.dtype = np.float64 if is_small else np.float32
        self.memo = Memo()

    def centred(self, x: np.ndarray) -> np.ndarray:
        x = x.reshape(len(x), -1)
        if not self.mean.any():
            return x.astype(self.dtype, copy=False)
        return np.subtract(x, self.mean.astype(self.dtype), dtype=self.dtype)

    @property
    def rows(self) -> np.ndarray:
        return self.memo.get("rows", None, lambda: self.centred(self.x))

    @property
    def products(self) -> np.ndarray:
        limits.check_held(20 * len(self.x) ** 2, "a kernel of all training rows", "use linear ridge, or fewer images")
        return self.memo.get("products", None, lambda: self.rows @ self.rows.T)

    @property
    def scale_gamma(self) -> float:
        """scikit-learn's `scale`: 1 / (features × the variance of all values)."""
        spread = self.products.trace(dtype=np.float64) / len(self.x) + len(self.mean) * self.mean.var()
        return float(1 / spread) if spread > 0 else 1.0

    def kernel(self, gamma: float | None, dtype: type | None = None) -> np.ndarray:
        kernel = self.products
        if gamma is not None:
            norms = kernel.diagonal()
            kernel = self.memo.get("kernel", gamma, lambda: rbf(self.products, norms, norms, gamma))
        if dtype is None:
            return kernel
        return self.memo.get("converted", (gamma, dtype), lambda: kernel.astype(dtype, copy=False))

    def decisions(self, solution: Solution, gamma: float | None, x: np.ndarray | None, name: str) -> np.ndarray:
        """For held-out rows, which are remembered under `name`, or with None for the training rows."""
        weights = solution.weights.astype(self.dtype)
        if not solution.is_dual:
            x = self.x if x is None else x
            return np.concatenate([self.centred(rows) @ weights for rows in chunks(x)]) + solution.intercept
        if x is None:
            return self.kernel(gamma) @ weights + solution.intercept
        kernel, norms = self.memo.get(name, None, lambda: self._against_training(x))
        if gamma is not None:
            kernel = self.memo.get((name, "rbf"), gamma, lambda: rbf(kernel, norms, self.products.diagonal(), gamma))
        return kernel @ weights + solution.intercept

    def _against_training(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self.centred(x)
        return rows @ self.rows.T, np.vecdot(rows, rows)


def _centre(x: np.ndarray) -> np.ndarray:
    """The mean row, or zeros if that is lost in the rounding of the values, as for z-scores. Those need no copy."""
    mean = x.mean(axis=0, dtype=np.float64)
    is_negligible = np.linalg.norm(mean) < _ROUNDING * np.linalg.norm(x[0])
    return np.zeros_like(mean) if is_negligible else mean


def rbf(products: np.ndarray, left_norms: np.ndarray, right_norms: np.ndarray, gamma: float) -> np.ndarray:
    """exp(−γ‖a − b‖²), from the products a·b and the squared norms."""
    kernel = 2 * gamma * products
    kernel -= gamma * left_norms[:, None]
    kernel -= gamma * right_norms
    return np.exp(kernel, out=kernel)


def chunks(x: np.ndarray) -> list[np.ndarray]:
    return np.split(x, range(_ROWS_AT_ONCE, len(x), _ROWS_AT_ONCE))


class KernelMachine(Estimator):
    """A model whose decision values are linear in its inputs or in their RBF kernel.

    Its parameters are `coefficients` and `intercept`. Under RBF they also hold `gamma`, and as `features` the
    training rows that have any weight. A model of medians also holds `levels`.
    """

    kernel: Kernel
    gamma: Any
    class_weight: ClassWeight
    is_thread_safe: ClassVar[bool] = True

    def solve(self, geometry: Geometry, task: Task) -> Solution:
        raise NotImplementedError

    def to_scores(self, decisions: np.ndarray, task: Task) -> np.ndarray:
        return decisions

    def gamma_on(self, geometry: Geometry) -> float | None:
        if self.kernel == "linear":
            return None
        return geometry.scale_gamma if self.gamma == "scale" else self.gamma

    def fit(self, train: Examples, task: Task, seed: int) -> dict[str, np.ndarray]:
        geometry = Geometry(train)
        return self.to_params(geometry, self.solve(geometry, task))

    def predict(self, params: dict[str, np.ndarray], x: np.ndarray, task: Task) -> np.ndarray:
        def decisions(rows: np.ndarray) -> np.ndarray:
            inputs = rows.astype(np.float64)
            if "gamma" in params:
                support = params["features"].astype(np.float64)
                norms = np.square(inputs).sum(axis=1), np.square(support).sum(axis=1)
                inputs = rbf(inputs @ support.T, *norms, float(params["gamma"]))
            return inputs @ params["coefficients"] + params["intercept"]

        return self._scores(np.concatenate([decisions(rows) for rows in chunks(x)]), params.get("levels"), task)

    def _scores(self, decisions: np.ndarray, levels: np.ndarray | None, task: Task) -> np.ndarray:
        return self.to_scores(decisions, task) if levels is None else ordinal.medians(decisions, levels)

    def to_params(self, geometry: Geometry, solution: Solution) -> dict[str, np.ndarray]:
        params = {} if solution.levels is None else {"levels": solution.levels}
        if (gamma := self.gamma_on(geometry)) is not None:
            used = solution.weights.any(axis=1)
            params |= {"coefficients": solution.weights[used], "intercept": solution.intercept}
            return params | {"features": geometry.x[used], "gamma": np.array(gamma)}
        weights = geometry.rows.T @ solution.weights.astype(geometry.dtype) if solution.is_dual else solution.weights
        return params | {"coefficients": weights, "intercept": solution.intercept - geometry.mean @ weights}

    @classmethod
    def batches(cls, estimators: Sequence[Self], problem: Problem) -> list[Batch]:
        """Settings with one kernel go together. All of them share the fold's Gram matrix."""
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for position, estimator in enumerate(estimators):
            groups[position if problem.keep_params else (estimator.kernel, estimator.gamma)].append(position)
        side = problem.sizes.train
        if all(estimator.is_primal(side, int(np.prod(problem.shape))) for estimator in estimators):
            side = int(np.prod(problem.shape))
        return [_KernelBatch(members=members, bytes=28 * side**2) for members in groups.values()]

    def is_primal(self, rows: int, features: int) -> bool:
        """Whether it is solved for a weight on each feature, and needs no kernel."""
        return False


@dataclass(frozen=True, kw_only=True)
class _KernelBatch(Batch):
    def fit(self, runs: Runs, data: FoldData, task: Task | None, report: Advance) -> Fits:
        assert task is not None
        parts = data.parts
        geometry = data.memo.get("geometry", None, lambda: Geometry(parts.train))

        def fit_run(run: int) -> Fits:
            start_time = time.perf_counter()
            estimator: Any = runs.estimators[runs.which[run]]
            solution = estimator.solve(geometry, task)

            def scores(x: np.ndarray | None, name: str) -> np.ndarray:
                decisions = geometry.decisions(solution, estimator.gamma_on(geometry), x, name)
                return np.float32(estimator._scores(decisions, solution.levels, task))[None]  # type: ignore[index]

            train_scores = scores(None, "train")[:, : len(parts.reported.x)] if runs.scores_training else None
            test_scores = None if parts.test is None else scores(parts.test.x, "test")
            return Fits(
                status=np.array([Status.FITTED if np.isfinite(solution.weights).all() else Status.DIVERGED]),
                epochs=np.zeros(1, int),
                seconds=np.array([time.perf_counter() - start_time]),
                train_scores=train_scores,
                test_scores=test_scores,
                params=Params.of_dict(estimator.to_params(geometry, solution)) if run in runs.kept else None,
            )

        return fit_each(runs, fit_run, report)
