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

RUN = ("setting", "fold", "seed")
TESTS = ("repeat", "image")
_STATUS_NAMES = np.array(["", *(status.name.lower() for status in Status if status)])
# What a run reports whether or not it diverged.
_ALWAYS_TRUE = ("epochs", "seconds", "dims", "partiality")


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

        # A baseline is one more trial here, with one seed.
        trials = design.shape[0] + len(baselines)
        tests = design.repeats[-1] + 1, len(design.targets)
        outputs = design.task.outputs if design.task else 0
        self.classes = np.full((trials, len(design.seeds), *tests), NO_ANSWER, np.int8 if outputs < 128 else np.int16)
        self.scores = np.full((*self.classes.shape, outputs * design.keeps_scores), np.nan, np.float32)
        # Sums of a few float32 values are all but exact in float64, so the order of the jobs leaves no trace.
        self.score_sums = np.zeros((design.shape[0], *tests, outputs))

    def add(self, result: Result) -> None:
        for artifact in result.artifacts:
            self.artifacts[artifact.kind][artifact.trial] = artifact.array
        if (fits := result.fits) is None:
            return
        design = self.design
        is_inner = result.fold >= len(design.outer)
        fold = design.inner[result.fold - len(design.outer)] if is_inner else design.outer[result.fold]
        predictions = self._predictions(fits, fold)
        if is_inner:
            self.inner.add(result, fits, predictions)
            return

        if design.task is not None and len(fold.test):
            place = result.trials[:, None], result.seeds[:, None], design.repeats[result.fold], fold.test
            if predictions.classes is not None:
                self.classes[place] = predictions.classes
            if design.keeps_scores:
                self.scores[place] = predictions.scores
        is_baseline = result.trials[0] >= design.shape[0]
        if not is_baseline:
            self._add_runs(result, fits, fold, predictions)

    def dataset(self, coords: dict[str, Any], attrs: dict[str, Any]) -> xr.Dataset:
        """Everything gathered, with the caller's further coordinates and attributes."""
        design = self.design
        rows: Any = design.distinct
        if len(rows) == design.shape[0]:
            rows = slice(len(rows))  # which copies nothing
        variables: dict[str, Any] = {"status": (RUN, _STATUS_NAMES[self.status[rows]])}
        variables |= {name: (RUN, values[rows]) for name, values in self.values.items() if name != "dims"}
        if not np.isnan(self.values["dims"]).all():
            variables["dims_used"] = ("setting", "fold"), self.values["dims"][rows, :, 0]
        variables["form"] = "setting", self.forms[rows]
        for name, curves in sorted(self.curves.items()):
            variables[f"{name.removesuffix('_loss')}_curve"] = (*RUN, "epoch"), curves[rows]
        if self.params:
            kept = {place: Params.join([runs[slot] for slot in sorted(runs)]) for place, runs in self.params.items()}
            variables |= params.pack(kept, design.distinct, len(design.outer))
        variables |= {name: (("setting", "fold"), values[rows]) for name, values in self.inner.variables().items()}
        variables |= self._roles() | self._tests(rows)
        variables |= layout.views(variables, np.arange(len(design.outer)))
        variables |= artifacts.pack(self.artifacts, design.distinct, design.variants, self._first_seeds_scores()[rows])

        coords = {
            "setting": np.arange(len(design.variants)),
            "fold": np.arange(len(design.outer)),
            "seed": np.array(design.seeds),
            "epoch": MARKS[: marks_for(design.epochs)].clip(max=design.epochs),
            "variant": ("setting", np.array(design.variants)),
            **{key: ("setting", _column(values)) for key, values in design.swept.items()},
            **coords,
        }
        if design.task is not None:
            coords["target" if design.task.is_regression else "class"] = np.array(design.task.names)
            coords["baseline"] = np.array(self.baselines)
        own_attrs = {"format_version": FORMAT_VERSION, "metric": design.metric.name}
        own_attrs |= {"metrics": " ".join(design.run_values), "swept": " ".join(design.swept)}
        return xr.Dataset(variables, coords, own_attrs | attrs)

    def _predictions(self, fits: Fits, fold: Fold) -> Predictions:
        """A run that diverged gives no class and no scores."""
        task, truth = self.design.task, self.design.targets[fold.test]
        diverged = fits.status == Status.DIVERGED
        if task is None or fits.test_scores is None:
            losses = np.where(diverged, np.nan, fits.values.get("test_loss", np.nan))
            return Predictions(truth[:, None], None, np.repeat(losses[:, None, None], len(truth), axis=1), 1)
        scores = fits.test_scores
        if diverged.any():
            scores = np.where(diverged[:, None, None], np.nan, scores)
        classes = None if task.is_regression else np.where(diverged[:, None], NO_ANSWER, scores.argmax(axis=2))
        return Predictions(truth, classes, scores, task.outputs)

    def _add_runs(self, result: Result, fits: Fits, fold: Fold, predictions: Predictions) -> None:
        design = self.design
        place = result.trials, result.fold, result.seeds
        diverged = fits.status == Status.DIVERGED
        self.status[place] = fits.status
        self.forms[result.trials] = result.form
        values = {"epochs": fits.epochs, "seconds": fits.seconds}
        if design.task is not None and predictions.scores is not None:
            values["test_mse"] = design.task.squared_errors(predictions.scores, predictions.truth).mean(axis=1)
            values |= _fold_metrics(predictions)
            for trial in np.unique(result.trials):
                stable = predictions.scores[(result.trials == trial) & ~diverged]
                self.score_sums[trial, design.repeats[result.fold], fold.test] += stable.sum(axis=0, dtype=np.float64)

        values |= fits.values
        for name in self.values.keys() & values.keys():
            worst = 0 if name.endswith("accuracy") else np.nan
            self.values[name][place] = values[name] if name in _ALWAYS_TRUE else np.where(diverged, worst, values[name])
        length = marks_for(design.epochs)
        for name, curves in fits.curves.items():  # a run that has ended keeps its last value
            if name not in self.curves:
                self.curves[name] = np.full((*design.shape, length), np.nan, np.float32)
            self.curves[name][place] = curves[:, np.arange(length).clip(max=curves.shape[-1] - 1)]
        if fits.params is not None:
            for run, (trial, slot) in enumerate(zip(result.trials.tolist(), result.seeds.tolist(), strict=True)):
                self.params[trial, result.fold][slot] = fits.params.take(slice(run, run + 1))

    def _roles(self) -> dict[str, Any]:
        design = self.design
        codes = np.full((len(design.outer), len(design.targets)), layout.UNUSED, np.int8)
        tested_in = np.full(self.classes.shape[2:], layout.NOT_TESTED, np.int32)
        for number, fold in enumerate(design.outer):
            codes[number, fold.train] = layout.TRAIN
            codes[number, fold.validation] = layout.VALIDATION
            codes[number, fold.test] = layout.TEST
            tested_in[design.repeats[number], fold.test] = number
        return {"role_code": (("fold", "image"), codes), "tested_in": (TESTS, tested_in)}

    def _tests(self, rows: Any) -> dict[str, Any]:
        """The truth, and what each seed, each setting's ensemble of seeds and each baseline gave."""
        design = self.design
        if design.task is None:
            return {}
        output = "target" if design.task.is_regression else "class"
        baselines = slice(design.shape[0], None)
        stable_seeds = ((self.status != Status.DIVERGED) & (self.status != 0)).sum(axis=2)
        ensemble = np.full(self.score_sums.shape, np.nan, np.float32)
        for number, fold in enumerate(design.outer):
            place = slice(None), design.repeats[number], fold.test
            counts = np.where(stable_seeds[:, number], stable_seeds[:, number], np.nan)
            ensemble[place] = self.score_sums[place] / counts[:, None, None]

        variables: dict[str, Any] = {"ensemble_scores": (("setting", *TESTS, output), ensemble[rows])}
        if design.keeps_scores:
            variables["scores"] = ("setting", "seed", *TESTS, output), self.scores[rows]
            variables["baseline_scores"] = ("baseline", *TESTS, output), self.scores[baselines, 0]
        if design.task.is_regression:
            return variables | {"truth": (("image", "target"), design.targets)}
        voted = np.where(np.isnan(ensemble[..., 0]), NO_ANSWER, ensemble.argmax(axis=3)).astype(self.classes.dtype)
        return variables | {
            "label": ("image", design.targets),
            "predicted": (("setting", "seed", *TESTS), self.classes[rows]),
            "ensemble_predicted": (("setting", *TESTS), voted[rows]),
            "baseline_predicted": (("baseline", *TESTS), self.classes[baselines, 0]),
        }

    def _first_seeds_scores(self) -> np.ndarray:
        """For each trial, a number that is higher if it did better, to choose whose weights are drawn."""
        if "test_accuracy" in self.values:
            return self.values["test_accuracy"][:, :, 0].mean(axis=1)
        return -np.nan_to_num(self.values.get("test_mae", self.values["epochs"])[:, :, 0].mean(axis=1), nan=np.inf)


def _fold_metrics(predictions: Predictions) -> dict[str, np.ndarray]:
    """What each run reports of its own fold. Partiality is the spread of the right answers over the classes."""
    if predictions.classes is None:
        return {"test_mae": metrics.MAE(predictions)}
    counts = metrics.class_counts(predictions)
    return {
        "test_accuracy": counts[..., 0].sum(axis=1) / len(predictions.truth),
        "partiality": counts[..., 0].std(axis=1),
        "balanced_accuracy": metrics.BALANCED_ACCURACY.value(counts),
    }


def _column(values: list[Any]) -> np.ndarray:
    """Numbers where a key's values all are, else text. A setting that does not use the key has NaN or ''."""
    values = [value[0] if isinstance(value, tuple) and len(value) == 1 else value for value in values]
    if all(value is None or type(value) in (int, float) for value in values):
        return np.array([np.nan if value is None else value for value in values])
    return np.array(["" if value is None else show(value) for value in values])
