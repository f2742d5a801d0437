"""A model as the engine sees it."""

import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from jaxface.base.errors import InputError
from jaxface.base.machine import cores
from jaxface.base.terminal import Advance, share_of
from jaxface.interfaces.content import content_of, is_library
from jaxface.interfaces.examples import Examples, FoldData, Parts
from jaxface.interfaces.progress import Status
from jaxface.interfaces.records import Fits, Hardware, Params
from jaxface.interfaces.task import Task

_RUN_SECONDS = 0.02
_RUNS_IN_A_BLOCK = 64


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What some settings are to be fitted on, as far as it is known beforehand.

    Attributes:
        task: None where the user's loss is all that there is.
        shape: of one input. For a user's own loss, a pytree with the shape and type of all the rows.
        sizes: the most rows that each part has in any fold.
        memo: for what one plan finds out about its users' functions.
    """

    task: Task | None
    shape: Any
    sizes: Parts
    seeds: int
    folds: int = 1
    hardware: Hardware
    keep_params: bool = False
    memo: dict[Hashable, Any] = field(default_factory=dict)


class Runs(NamedTuple):
    """Run i fits `estimators[which[i]]` from `seeds[i]`.

    Attributes:
        kept: the runs whose parameters are wanted.
        scores_training: whether the training rows are to be scored too.
    """

    estimators: Sequence["Estimator"]
    which: np.ndarray
    seeds: np.ndarray
    kept: np.ndarray
    scores_training: bool = True


class Estimator:
    """The base of your own method, in any Python. Subclass it as a frozen dataclass, and give that as `model.kind`.

    The fields of the subclass are its keys of `[model]`. It defines two methods:

    - `fit(train, task, seed)` returns the parameters. A dict of arrays can be kept and exported. `train.x` has the
      inputs, and `train.y` has the class numbers, or in regression (example, column) values.
    - `predict(params, x, task)` returns scores, as (example, output). There are `task.outputs` outputs.

    Attributes:
        uses_seed: whether `fit` depends on its seed. If not, which is the default, one run stands for all seeds.
        flatten: whether `x` is (example, feature), which is the default, or keeps the image's or the map's shape.
        threads: whether several fits may run side by side, which pays where they free the interpreter.
        is_thread_safe: whether several folds may run side by side, each with its preprocessing.

    Example:
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True)
        ... class Centroids(jaxface.Estimator):
        ...     temperature: float = 1.0
        ...
        ...     def fit(self, train, task, seed):
        ...         centres = [train.x[train.y == label].mean(axis=0) for label in range(task.outputs)]
        ...         return {"centres": np.stack(centres)}
        ...
        ...     def predict(self, params, x, task):
        ...         distances = np.square(x[:, None] - params["centres"]).mean(axis=2)
        ...         return np.exp(-distances / self.temperature)
        >>> sweep = {"image": {"height": 15, "width": 16}, "split.folds": 3, "model.kind": Centroids}
        >>> fitted = jaxface.run(sweep, faces, keep_params=True)
        >>> jaxface.get_params(fitted, setting=0, fold=0)["centres"].shape[1:]
        (4, 240)
    """

    uses_seed: ClassVar[bool] = False
    flatten: ClassVar[bool] = True
    threads: ClassVar[bool] = False
    is_thread_safe: ClassVar[bool] = False

    def fit(self, train: Examples, task: Task, seed: int) -> Any:
        """The parameters. A dict of arrays can be kept and exported."""
        raise NotImplementedError

    def predict(self, params: Any, x: np.ndarray, task: Task) -> np.ndarray:
        """(example, output) scores."""
        raise NotImplementedError

    def predict_training(self, params: Any, x: np.ndarray, task: Task) -> np.ndarray:
        """`predict` for the rows that it was fitted on, for which there may be a short cut."""
        return self.predict(params, x, task)

    def is_random(self, problem: Problem) -> bool:
        return self.uses_seed

    def content(self, problem: Problem) -> str:
        """A key for whatever decides its results besides its setting: the user's code, as it is now."""
        return "" if is_library(type(self)) else content_of(self)

    @classmethod
    def batches(cls, estimators: Sequence[Self], problem: Problem) -> list["Batch"]:
        """Divide some estimators into those that are fitted together. The hook for fast paths."""
        positions = range(len(estimators))
        if problem.keep_params:  # a block's parameters are stacked, so they need one shape
            return [Batch(members=[position]) for position in positions]
        return [Batch(members=list(positions))]

    def to_arrays(self, params: Params) -> dict[str, np.ndarray]:
        """What an exported model holds, from the parameters of one or more seeds."""
        if not params.leaves:
            raise InputError(f"{type(self).__name__}.fit should return a dict of arrays, if it is to be exported.")
        tree = params.tree()
        return tree if self.uses_seed else {name: values[0] for name, values in tree.items()}

    def predict_exported(self, arrays: dict[str, np.ndarray], x: np.ndarray, task: Task) -> np.ndarray:
        """The mean scores of the seeds in what `to_arrays` gave."""
        if not self.uses_seed:
            return np.asarray(self.predict(arrays, x, task))
        seeds = [dict(zip(arrays, values, strict=True)) for values in zip(*arrays.values(), strict=True)]
        return np.mean([self.predict(params, x, task) for params in seeds], axis=0)

    def to_tree(self, params: Params, problem: Problem) -> Any:
        """Kept parameters in the user's own containers."""
        return params.tree()

    def inputs(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), -1) if self.flatten else x


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Estimators that are fitted together, and how. This one fits run after run, with no compiling.

    Attributes:
        members: their positions among those that were divided.
        block_size: the most runs for one call of `fit`.
        folds_at_once: the most folds for one call of `fit_folds`.
        run_seconds, bytes: estimates for one run's time, and for a block's memory.
        program: what is compiled for it, if anything. Batches with equal programs share one compilation.
        form: for the report, which of its equivalent ways a model was trained in.
        precision: for the record, that of its matrix products, where there is a choice.
    """

    members: list[int]
    block_size: int = _RUNS_IN_A_BLOCK
    folds_at_once: int = 1
    run_seconds: float = _RUN_SECONDS
    bytes: float = 0
    program: Hashable = None
    form: str = ""
    precision: str = ""

    def fit(self, runs: Runs, data: FoldData, task: Task | None, report: Advance) -> Fits:
        """Fit and score some runs. `report` hears of each further share of the work done."""
        assert task is not None

        def fit_run(run: int) -> Fits:
            estimator = runs.estimators[runs.which[run]]
            return _fit_one(estimator, int(runs.seeds[run]), data.parts, task, runs.scores_training, run in runs.kept)

        return fit_each(runs, fit_run, report)

    def fit_folds(self, runs: Runs, folds: Sequence[FoldData], task: Task | None, report: Advance) -> list[Fits]:
        """The same runs on each of some folds. A hook for batching those too."""
        return [self.fit(runs, data, task, share_of(report, 1 / len(folds))) for data in folds]

    def artifacts(self, estimator: Estimator, params: Params) -> dict[str, np.ndarray]:
        """Small arrays for the report to draw, from one run's parameters. `first_weights` has a row for each unit."""
        return {}

    @property
    def has_artifacts(self) -> bool:
        return False


def fit_each(runs: Runs, fit_run: Callable[[int], Fits], report: Advance) -> Fits:
    """Call `fit_run` with each run's position, on threads if the estimator allows that."""

    def fit_and_report(run: int) -> Fits:
        fits = fit_run(run)
        report(1 / len(runs.which))
        return fits

    positions = range(len(runs.which))
    if not runs.estimators[0].threads:
        return Fits.join([fit_and_report(run) for run in positions])
    with ThreadPoolExecutor(cores()) as pool:
        return Fits.join(list(pool.map(fit_and_report, positions)))


def check_scores(scores: Any, rows: int, task: Task, owner: str) -> None:
    if getattr(scores, "shape", None) != (rows, task.outputs):
        found = f"shape {scores.shape}" if hasattr(scores, "shape") else f"a {type(scores).__name__}"
        raise InputError(
            f"{owner} returned {found} for {rows} examples, but it should return (example, output), "
            f"here ({rows}, {task.outputs})."
        )


def _fit_one(estimator: Estimator, seed: int, parts: Parts, task: Task, scores_training: bool, keep: bool) -> Fits:
    start_time = time.perf_counter()
    parts = parts.map(lambda part: Examples(estimator.inputs(part.x), part.y, np.ones(len(part.y), np.float32)))
    params = estimator.fit(parts.train, task, seed)

    def scored(predict: Any, part: Examples) -> np.ndarray:
        scores = predict(params, part.x, task)
        check_scores(scores, len(part.x), task, f"{type(estimator).__name__}.predict")
        return np.asarray(scores, np.float32)[None]

    test_scores = None if parts.test is None else scored(estimator.predict, parts.test)
    train_scores = scored(estimator.predict_training, parts.reported) if scores_training else None
    is_finite = all(np.isfinite(scores).all() for scores in (test_scores, train_scores) if scores is not None)
    return Fits(
        status=np.array([Status.FITTED if is_finite else Status.DIVERGED]),
        epochs=np.zeros(1, int),
        seconds=np.array([time.perf_counter() - start_time]),
        train_scores=train_scores,
        test_scores=test_scores,
        params=Params.of_dict(params) if keep else None,
    )
