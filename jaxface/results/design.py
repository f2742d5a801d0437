"""The labels of a sweep's axes, which is what it takes to lay its results out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxface.data.storage import limits
from jaxface.interfaces.metrics import AUC, Metric
from jaxface.interfaces.progress import PARTS, marks_for
from jaxface.interfaces.source import Fold
from jaxface.interfaces.task import Task
from jaxface.results.layout import number_repeats

OF_CLASSES = ("train_mse", "test_mse", "train_accuracy", "test_accuracy", "partiality", "seconds", "balanced_accuracy")
OF_VALUES = ("train_mse", "test_mse", "train_mae", "test_mae", "seconds")
# A run's share of the results and of the tables that are made from them, besides its curves and predictions.
_BYTES_PER_RUN = 1200
# The bytes of one value of each kind.
_ROLE = 1
_CLASS = 2
_FLOAT32 = 4
_FLOAT64 = 8
_INDEX = 8
# An inner fold serves at most so many outer ones.
SIDES = 2


@dataclass(frozen=True, kw_only=True)
class Design:
    """Row i of the results is the trial `distinct[i]`, since variants may share a setting.

    Attributes:
        values: the names of what each run reports, if not those that suit the task.
        targets: each row's truth, or zeros if there is no task.
    """

    variants: list[str]
    distinct: np.ndarray
    swept: dict[str, list[Any]]
    seeds: Sequence[int]
    outer: list[Fold]
    inner: list[Fold]
    epochs: int
    task: Task | None
    metric: Metric
    targets: np.ndarray
    values: Sequence[str] = ()

    @property
    def shape(self) -> tuple[int, int, int]:
        """(trial, fold, seed)."""
        return int(self.distinct.max()) + 1, len(self.outer), len(self.seeds)

    @property
    def run_values(self) -> Sequence[str]:
        if self.values:
            return self.values
        return OF_VALUES if self.task and self.task.is_regression else OF_CLASSES

    @cached_property
    def repeats(self) -> np.ndarray:
        """The repeat of each outer fold. Within a repeat, no image is tested twice."""
        return number_repeats([fold.test for fold in self.outer], len(self.targets))

    @property
    def tests_shape(self) -> tuple[int, int]:
        """(repeat, image)."""
        return int(self.repeats[-1]) + 1, len(self.targets)

    @property
    def keeps_scores(self) -> bool:
        """Whether each seed's outputs are kept, and not just its classes."""
        return self.task is not None and (self.task.is_regression or self.metric is AUC)

    @property
    def bytes(self) -> float:
        """About what the results take in memory."""
        trials, folds, seeds = self.shape
        repeats, images = self.tests_shape
        tests = repeats * images
        outputs = self.task.outputs if self.task else 0
        outputs_kept = outputs if self.keeps_scores else 0
        totals_per_inner_run = 4 if self.metric.is_mean else 3 * outputs

        curves = len(PARTS) * marks_for(self.epochs) * _FLOAT32
        runs = trials * seeds * folds * (_BYTES_PER_RUN + curves)
        predictions = trials * seeds * tests * (_CLASS + outputs_kept * _FLOAT32)
        ensembles = trials * tests * outputs * (_FLOAT64 + _FLOAT32)  # the sums and their means
        inner = trials * seeds * len(self.inner) * SIDES * totals_per_inner_run * _FLOAT64
        rows_of_folds = (folds * (_INDEX + _ROLE) + len(self.inner) * _INDEX) * images
        return float(runs + predictions + ensembles + inner + rows_of_folds)

    def check_size(self) -> None:
        """Refuse a sweep whose results could not be held."""
        limits.check_held(self.bytes, "the results of this sweep", "use fewer settings, seeds or repeats")
