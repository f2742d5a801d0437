"""What each run gave each test image, gathered as the jobs finish."""

from typing import Any

import numpy as np

from jaxface.interfaces.metrics import NO_ANSWER, Predictions
from jaxface.interfaces.progress import Status
from jaxface.interfaces.records import Result
from jaxface.results.design import Design
from jaxface.results.layout import TESTS


class Outputs:
    """The classes and scores of the outer folds' tests. Each baseline follows the trials as one more, with one seed."""

    def __init__(self, design: Design, baselines: int) -> None:
        self._design = design
        self._trials, _, seeds = design.shape
        outputs = design.task.outputs if design.task else 0
        outputs_kept = outputs if design.keeps_scores else 0
        class_type = np.int8 if outputs <= np.iinfo(np.int8).max else np.int16
        shape = (self._trials + baselines, seeds, *design.tests_shape)
        self._classes = np.full(shape, NO_ANSWER, class_type)
        self._scores = np.full((*shape, outputs_kept), np.nan, np.float32)
        # Sums of a few float32 values are all but exact in float64, so the order of the jobs leaves no trace.
        self._score_sums = np.zeros((self._trials, *design.tests_shape, outputs))

    def add(self, result: Result, predictions: Predictions) -> None:
        design = self._design
        images = design.outer[result.fold].test
        if design.task is None or not len(images):
            return
        place = result.trials[:, None], result.seeds[:, None], design.repeats[result.fold], images
        if predictions.classes is not None:
            self._classes[place] = predictions.classes
        if design.keeps_scores:
            self._scores[place] = predictions.scores

    def add_to_ensembles(self, result: Result, scores: np.ndarray, diverged: np.ndarray) -> None:
        repeat = self._design.repeats[result.fold]
        images = self._design.outer[result.fold].test
        for trial in np.unique(result.trials):
            stable = scores[(result.trials == trial) & ~diverged]
            self._score_sums[trial, repeat, images] += stable.sum(axis=0, dtype=np.float64)

    def variables(self, status: np.ndarray, rows: np.ndarray | slice) -> dict[str, Any]:
        """The truth, and what each seed, each setting's ensemble of seeds and each baseline gave.

        Args:
            status: each run's `Status` by (trial, fold, seed), or 0 if it did not run.
            rows: the trial of each setting.
        """
        design = self._design
        if design.task is None:
            return {}
        output = "target" if design.task.is_regression else "class"
        baselines = slice(self._trials, None)
        ensemble = self._ensemble(status)

        variables: dict[str, Any] = {"ensemble_scores": (("setting", *TESTS, output), ensemble[rows])}
        if design.keeps_scores:
            variables["scores"] = ("setting", "seed", *TESTS, output), self._scores[rows]
            variables["baseline_scores"] = ("baseline", *TESTS, output), self._scores[baselines, 0]
        if design.task.is_regression:
            return variables | {"truth": (("image", "target"), design.targets)}
        has_no_scores = np.isnan(ensemble[..., 0])
        voted = np.where(has_no_scores, NO_ANSWER, ensemble.argmax(axis=-1)).astype(self._classes.dtype)
        return variables | {
            "label": ("image", design.targets),
            "predicted": (("setting", "seed", *TESTS), self._classes[rows]),
            "ensemble_predicted": (("setting", *TESTS), voted[rows]),
            "baseline_predicted": (("baseline", *TESTS), self._classes[baselines, 0]),
        }

    def _ensemble(self, status: np.ndarray) -> np.ndarray:
        """(trial, repeat, image, output): the mean scores of the seeds that ran and did not diverge."""
        design = self._design
        stable_seeds = ((status != 0) & (status != Status.DIVERGED)).sum(axis=2)
        divisors = np.where(stable_seeds > 0, stable_seeds, np.nan)
        ensemble = np.full(self._score_sums.shape, np.nan, np.float32)
        for number, fold in enumerate(design.outer):
            place = slice(None), design.repeats[number], fold.test
            ensemble[place] = self._score_sums[place] / divisors[:, number, None, None]
        return ensemble
