"""What nested selection chooses by: each trial's scores on the inner folds of each outer fold."""

import numpy as np

from jaxface.interfaces.metrics import ACCURACY, Predictions
from jaxface.interfaces.progress import Status
from jaxface.interfaces.records import Fits, Result
from jaxface.results.design import SIDES, Design


class InnerScores:
    """Each inner run's totals have a place of their own, so the order of the jobs leaves no trace."""

    def __init__(self, design: Design) -> None:
        self.design = design
        trials, _, seeds = design.shape
        self._shape = trials, len(design.inner), SIDES, seeds
        self._totals: dict[str, np.ndarray] = {}
        classifies = design.task is not None and not design.task.is_regression
        self._metrics = [design.metric]
        if classifies and design.metric is not ACCURACY:
            self._metrics.append(ACCURACY)

    def add(self, result: Result, fits: Fits, predictions: Predictions) -> None:
        design = self.design
        number = result.fold - len(design.outer)
        for side, (_, mask) in enumerate(design.inner[number].serves):
            served = predictions.take(mask)
            totals = {metric.name: metric.totals(served) for metric in self._metrics}
            totals["tests"] = np.full(len(result.trials), mask.sum())
            totals["diverged"] = fits.status == Status.DIVERGED
            if "test_loss" in fits.values:
                totals["error"] = np.where(totals["diverged"], np.nan, fits.values["test_loss"]) * mask.sum()
            else:
                assert design.task is not None and served.scores is not None
                totals["error"] = design.task.squared_errors(served.scores, served.truth).sum(axis=1)
            for name, values in totals.items():
                if name not in self._totals:
                    self._totals[name] = np.zeros((*self._shape, *values.shape[1:]))
                self._totals[name][result.trials, number, side, result.seeds] = values

    def variables(self) -> dict[str, np.ndarray]:
        """(trial, outer fold): each metric of the pooled inner tests, averaged over seeds."""
        if not self._totals:
            return {}
        trials, folds, seeds = self.design.shape
        pooled = {name: np.zeros((trials, folds, seeds, *totals.shape[4:])) for name, totals in self._totals.items()}
        for number, fold in enumerate(self.design.inner):
            for side, (outer, _) in enumerate(fold.serves):
                for name, totals in self._totals.items():
                    pooled[name][:, outer] += totals[:, number, side]

        ran = pooled["tests"] > 0
        counts = np.where(ran.any(axis=2), ran.sum(axis=2), np.nan)
        values = {metric.name: metric.value(pooled[metric.name]) for metric in self._metrics}
        values["mse"] = pooled["error"] / pooled["tests"].clip(min=1)
        variables = {f"inner_{name}": each.sum(axis=2, where=ran) / counts for name, each in values.items()}
        return variables | {"inner_diverged": pooled["diverged"].sum(axis=2).astype(int)}
