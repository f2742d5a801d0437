"""The units of work that are run, shipped and stored whole."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from jaxface.base.terminal import Advance
from jaxface.interfaces.estimator import Batch, Estimator, Runs
from jaxface.interfaces.examples import FoldData
from jaxface.interfaces.records import NO_SEED, Artifact, Fits, Result
from jaxface.interfaces.source import Fold, Source


@dataclass(frozen=True, kw_only=True)
class Job:
    """Work on some folds after one preprocessing.

    Attributes:
        folds: each one's key by its position, counting outer folds first.
        seconds, bytes: estimates of its time, and of its memory besides the data's.
        is_thread_safe: whether it may run beside the jobs of other folds.
    """

    folds: dict[int, int]
    preprocessing: Hashable
    seconds: float
    bytes: float = 0
    is_thread_safe: bool = True

    def run(self, source: Source, folds: Sequence[Fold], report: Advance) -> list[Result]:
        """A result for each of its folds. `report` hears of each further share of the work done."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Block(Job):
    """Runs of one batch. Run i has `estimators[which[i]]`, whose trial has the key `trials[which[i]]`.

    Attributes:
        shown: the runs whose parameters on the first fold of all the report may draw.
        is_reported: whether more is wanted of it than its test scores and values.
    """

    batch: Batch
    estimators: list[Estimator]
    trials: np.ndarray
    which: np.ndarray
    seeds: np.ndarray
    shown: np.ndarray
    is_reported: bool
    keep_params: bool

    def run(self, source: Source, folds: Sequence[Fold], report: Advance) -> list[Result]:
        prepared = [source.fold_data(self.preprocessing, folds[number]) for number in self.folds]
        kept = np.arange(len(self.which)) if self.keep_params else self.shown
        runs = Runs(self.estimators, self.which, self.seeds.clip(0), kept, scores_training=self.is_reported)
        fitted = self.batch.fit_folds(runs, prepared, source.task, report)
        return [
            self._result(source, number, folds[number], data, fits)
            for number, data, fits in zip(self.folds, prepared, fitted, strict=True)
        ]

    def _result(self, source: Source, number: int, fold: Fold, data: FoldData, fits: Fits) -> Result:
        values = dict(fits.values)
        for name, value in source.values(self.preprocessing, data).items():
            values[name] = np.full(len(self.which), value)
        if fits.train_scores is not None and source.task is not None:
            with np.errstate(invalid="ignore", over="ignore"):  # a run may have diverged
                scores = source.restore(self.preprocessing, data, fits.train_scores)
                measured = source.task.measure(scores, source.training_targets(self.preprocessing, fold))
            values = {f"train_{name}": value for name, value in measured.items()} | values

        artifacts = []
        for position, run in enumerate(self.shown if number == 0 else ()):
            assert fits.params is not None
            params = fits.params.take(int(run) if self.keep_params else position)
            for kind, array in self.batch.artifacts(self.estimators[self.which[run]], params).items():
                if kind == "first_weights":
                    array = source.as_images(self.preprocessing, data, array)
                artifacts.append(Artifact(kind, int(self.trials[self.which[run]]), array))
        fits = replace(
            fits,
            train_scores=None,
            test_scores=None
            if fits.test_scores is None
            else source.restore(self.preprocessing, data, fits.test_scores),
            values=values,
            curves=fits.curves if self.is_reported else {},
            params=fits.params if self.keep_params else None,
        )
        return Result(
            fold=self.folds[number],
            trials=self.trials[self.which],
            seeds=self.seeds,
            fits=fits,
            form=self.batch.form,
            artifacts=tuple(artifacts),
        )


@dataclass(frozen=True, kw_only=True)
class Drawing(Job):
    """What the report may draw of one trial's preprocessing. `key` names the job in the store."""

    trial: int
    key: int

    def run(self, source: Source, folds: Sequence[Fold], report: Advance) -> list[Result]:
        ((number, fold_key),) = self.folds.items()
        found = source.artifacts(self.preprocessing, folds[number])
        report(1)
        artifacts = tuple(Artifact(kind, self.trial, array) for kind, array in found.items())
        trials = np.array([self.key])
        return [Result(fold=fold_key, trials=trials, seeds=np.array([NO_SEED]), fits=None, artifacts=artifacts)]
