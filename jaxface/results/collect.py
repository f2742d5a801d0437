"""Results of jobs, in any order → one Dataset over setting × fold × seed."""

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from jaxface.interfaces import metrics
from jaxface.interfaces.keys import show
from jaxface.interfaces.metrics import NO_ANSWER, Predictions
from jaxface.interfaces.progress import MARKS, Status, marks_for
from jaxface.interfaces.records import Fits, Params, Result
from jaxface.interfaces.source import Fold
from jaxface.results import artifacts, layout, params
from jaxface.results.design import Design
from jaxface.results.inner import InnerScores
from jaxface.results.io import FORMAT_VERSION
from jaxface.results.layout import RUN, TESTS
from jaxface.results.outputs import Outputs

# By `Status`, with a blank for a run that never happened.
_STATUS_NAMES = np.array(["", *(status.name.lower() for status in Status if status)])
# What a run reports whether or not it diverged.
_KEPT_IF_DIVERGED = ("epochs", "seconds", "dims", "partiality")


class Collector:
    """`baselines` names the trials that follow the design's own."""

    def __init__(self, design: Design, baselines: list[str]) -> None:
        design.check_size()
        self.design = design
        self.baselines = baselines
        self.status = np.zeros(design.shape, np.int8)
        self.values = {name: np.full(design.shape, np.nan) for name in ("epochs", *design.run_values, "dims")}
        self.forms = np.full(design.shape[0], "", "U6")
        self.curves: dict[str, np.ndarray] = {}
        self.params: dict[tuple[int, int], dict[int, Params]] = defaultdict(dict)
        self.artifacts: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        self.inner = InnerScores(design)
        self.outputs = Outputs(design, len(baselines))

    def add(self, result: Result) -> None:
        for artifact in result.artifacts:
            self.artifacts[artifact.kind][artifact.trial] = artifact.array
        fits = result.fits
        if fits is None:
            return
        design = self.design
        # The inner folds are numbered after the outer ones.
        if result.fold >= len(design.outer):
            inner_fold = design.inner[result.fold - len(design.outer)]
            self.inner.add(result, fits, self._predictions(fits, inner_fold))
            return

        predictions = self._predictions(fits, design.outer[result.fold])
        self.outputs.add(result, predictions)
        is_baseline = result.trials[0] >= design.shape[0]
        if not is_baseline:
            self._add_values(result, fits, predictions)
            self._add_curves(result, fits)
            self._add_params(result, fits)

    def dataset(self, coords: dict[str, Any], attrs: dict[str, Any]) -> xr.Dataset:
        """Everything gathered, with the caller's further coordinates and attributes."""
        own_attrs = {
            "format_version": FORMAT_VERSION,
            "metric": self.design.metric.name,
            "metrics": " ".join(self.design.run_values),
            "swept": " ".join(self.design.swept),
        }
        return xr.Dataset(self._variables(), self._coordinates(coords), own_attrs | attrs)

    def _variables(self) -> dict[str, Any]:
        design = self.design
        # Each setting's trial. Where no two settings share one, a slice spares a copy of every array.
        rows: np.ndarray | slice = design.distinct
        if len(design.distinct) == design.shape[0]:
            rows = slice(len(design.distinct))

        variables: dict[str, Any] = {"status": (RUN, _STATUS_NAMES[self.status[rows]])}
        for name, values in self.values.items():
            if name != "dims":
                variables[name] = RUN, values[rows]
        if not np.isnan(self.values["dims"]).all():
            variables["dims_used"] = ("setting", "fold"), self.values["dims"][rows, :, 0]
        variables["form"] = "setting", self.forms[rows]
        for name, curves in sorted(self.curves.items()):
            variables[f"{name.removesuffix('_loss')}_curve"] = (*RUN, "epoch"), curves[rows]
        if self.params:
            variables |= params.pack(self._params_of_all_seeds(), design.distinct, len(design.outer))
        for name, values in self.inner.variables().items():
            variables[name] = ("setting", "fold"), values[rows]
        variables |= self._roles()
        variables |= self.outputs.variables(self.status, rows)
        variables |= layout.views(variables, np.arange(len(design.outer)))
        variables |= artifacts.pack(self.artifacts, design.distinct, design.variants, self._first_seeds_scores()[rows])
        return variables

    def _coordinates(self, further: dict[str, Any]) -> dict[str, Any]:
        design = self.design
        coords: dict[str, Any] = {
            "setting": np.arange(len(design.variants)),
            "fold": np.arange(len(design.outer)),
            "seed": np.array(design.seeds),
            "epoch": MARKS[: marks_for(design.epochs)].clip(max=design.epochs),
            "variant": ("setting", np.array(design.variants)),
        }
        for key, values in design.swept.items():
            coords[key] = "setting", _column(values)
        coords |= further
        if design.task is not None:
            output = "target" if design.task.is_regression else "class"
            coords[output] = np.array(design.task.names)
            coords["baseline"] = np.array(self.baselines)
        return coords

    def _predictions(self, fits: Fits, fold: Fold) -> Predictions:
        """A run that diverged gives no class and no scores."""
        task = self.design.task
        truth = self.design.targets[fold.test]
        diverged = fits.status == Status.DIVERGED
        if task is None or fits.test_scores is None:
            # A user's own loss has one value for the fold, which stands for each of its tests.
            losses = np.where(diverged, np.nan, fits.values.get("test_loss", np.nan))
            return Predictions(truth[:, None], None, np.repeat(losses[:, None, None], len(truth), axis=1), 1)
        scores = fits.test_scores
        if diverged.any():
            scores = np.where(diverged[:, None, None], np.nan, scores)
        classes = None if task.is_regression else np.where(diverged[:, None], NO_ANSWER, scores.argmax(axis=2))
        return Predictions(truth, classes, scores, task.outputs)

    def _add_values(self, result: Result, fits: Fits, predictions: Predictions) -> None:
        task = self.design.task
        place = result.trials, result.fold, result.seeds
        diverged = fits.status == Status.DIVERGED
        self.status[place] = fits.status
        self.forms[result.trials] = result.form
        found = {"epochs": fits.epochs, "seconds": fits.seconds}
        if task is not None and predictions.scores is not None:
            found["test_mse"] = task.squared_errors(predictions.scores, predictions.truth).mean(axis=1)
            found |= _fold_metrics(predictions)
            self.outputs.add_to_ensembles(result, predictions.scores, diverged)
        found |= fits.values

        for name in self.values.keys() & found.keys():
            values = found[name]
            if name not in _KEPT_IF_DIVERGED:
                worst = 0 if name.endswith("accuracy") else np.nan
                values = np.where(diverged, worst, values)
            self.values[name][place] = values

    def _add_curves(self, result: Result, fits: Fits) -> None:
        length = marks_for(self.design.epochs)
        for name, curves in fits.curves.items():
            if name not in self.curves:
                self.curves[name] = np.full((*self.design.shape, length), np.nan, np.float32)
            marks = np.arange(length).clip(max=curves.shape[-1] - 1)  # a run that has ended keeps its last value
            self.curves[name][result.trials, result.fold, result.seeds] = curves[:, marks]

    def _add_params(self, result: Result, fits: Fits) -> None:
        if fits.params is None:
            return
        for run, (trial, seed) in enumerate(zip(result.trials.tolist(), result.seeds.tolist(), strict=True)):
            self.params[trial, result.fold][seed] = fits.params.take(slice(run, run + 1))

    def _params_of_all_seeds(self) -> dict[tuple[int, int], Params]:
        """By (trial, fold), with the seeds in order along the first axis."""
        joined = {}
        for place, by_seed in self.params.items():
            joined[place] = Params.join([by_seed[seed] for seed in sorted(by_seed)])
        return joined

    def _roles(self) -> dict[str, Any]:
        design = self.design
        codes = np.full((len(design.outer), len(design.targets)), layout.UNUSED, np.int8)
        tested_in = np.full(design.tests_shape, layout.NOT_TESTED, np.int32)
        for number, fold in enumerate(design.outer):
            codes[number, fold.train] = layout.TRAIN
            codes[number, fold.validation] = layout.VALIDATION
            codes[number, fold.test] = layout.TEST
            tested_in[design.repeats[number], fold.test] = number
        return {"role_code": (("fold", "image"), codes), "tested_in": (TESTS, tested_in)}

    def _first_seeds_scores(self) -> np.ndarray:
        """For each trial, a number that is higher if it did better, to choose whose weights are drawn."""
        if "test_accuracy" in self.values:
            return self.values["test_accuracy"][:, :, 0].mean(axis=1)
        costs = self.values.get("test_mae", self.values["epochs"])
        return -np.nan_to_num(costs[:, :, 0].mean(axis=1), nan=np.inf)


def _fold_metrics(predictions: Predictions) -> dict[str, np.ndarray]:
    """What each run reports of its own fold. Partiality is the spread of the right answers over the classes."""
    if predictions.classes is None:
        return {"test_mae": metrics.MAE(predictions)}
    counts = metrics.class_counts(predictions)
    right_by_class = counts[..., 0]
    return {
        "test_accuracy": right_by_class.sum(axis=1) / len(predictions.truth),
        "partiality": right_by_class.std(axis=1),
        "balanced_accuracy": metrics.BALANCED_ACCURACY.value(counts),
    }


def _column(values: list[Any]) -> np.ndarray:
    """Numbers where a key's values all are, else text. A setting that does not use the key has NaN or ''."""
    values = [value[0] if isinstance(value, tuple) and len(value) == 1 else value for value in values]
    if all(value is None or type(value) in (int, float) for value in values):
        return np.array([np.nan if value is None else value for value in values])
    return np.array(["" if value is None else show(value) for value in values])
