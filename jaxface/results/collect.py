"""Results of jobs, in any order → one Dataset over setting × fold × seed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from jaxface.data import limits
from jaxface.data.splits import ROLES
from jaxface.interfaces.keys import show
from jaxface.interfaces.progress import MARKS, Status, marks_for
from jaxface.interfaces.records import Fits, Params, Result
from jaxface.interfaces.source import Fold
from jaxface.interfaces.task import Task
from jaxface.results import artifacts, params
from jaxface.results.io import FORMAT_VERSION

RUN = ("setting", "fold", "seed")
CLASSIFIER_METRICS = (
    "train_mse",
    "test_mse",
    "train_accuracy",
    "test_accuracy",
    "partiality",
    "seconds",
    "balanced_accuracy",
)
BASELINES = ("majority class", "nearest neighbour")
_STATUS_NAMES = np.array(["", *(status.name.lower() for status in Status if status)])


@dataclass
class Design:
    """The labels of a sweep's axes. Row i of the results has the distinct setting `distinct[i]`."""

    variants: list[str]
    distinct: np.ndarray
    swept: dict[str, list[Any]]
    seeds: Sequence[int]
    outer: list[Fold]
    inner: list[Fold]
    epochs: int
    metrics: Sequence[str] = CLASSIFIER_METRICS
    task: Task | None = None
    targets: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    @property
    def classes(self) -> Sequence[str]:
        return self.task.names if self.task else ()

    @property
    def labels(self) -> np.ndarray:
        return self.targets

    @property
    def shape(self) -> tuple[int, int, int]:
        return int(self.distinct.max()) + 1, len(self.outer), len(self.seeds)

    @property
    def bytes(self) -> int:
        """About what the results take in memory."""
        settings, folds, seeds = self.shape
        each_run = 160 + 12 * marks_for(self.epochs) + len(self.labels) * (1 if len(self.classes) < 128 else 2)
        ensemble = 8 * len(self.classes) * sum(len(fold.test) for fold in self.outer) * (seeds > 1)
        return settings * (seeds * (folds * each_run + 40 * len(self.inner)) + ensemble)


class Collector:
    def __init__(self, design: Design) -> None:
        limits.check_held(design.bytes, "the results of this sweep", "use fewer settings, seeds or repeats")
        self.design, shape = design, design.shape
        self.status = np.zeros(shape, np.int8)
        self.values = {name: np.full(shape, np.nan) for name in ("epochs", *design.metrics, "dims")}
        self.forms = np.full(shape[0], "", "U6")
        self.curves: dict[str, np.ndarray] = {}
        self.params: dict[tuple[int, int], dict[int, Params]] = defaultdict(dict)
        codes = np.int8 if len(design.classes) < 128 else np.int16
        self.prediction = np.full((*shape, len(design.labels)), -1, codes)
        self.baselines = np.full((len(BASELINES), shape[1], len(design.labels)), -1, codes)
        # Sums of float16 scores are exact in float64, so the order in which jobs finish leaves no trace.
        self.votes = [
            np.zeros((shape[0], len(fold.test), len(design.classes))) for fold in design.outer if shape[2] > 1
        ]
        self.inner = np.full((3, shape[0], len(design.inner), shape[2], 2), np.nan)
        self.artifacts: dict[str, dict[int, np.ndarray]] = defaultdict(dict)

    def add(self, result: Result) -> None:
        for artifact in result.artifacts:
            self.artifacts[artifact.kind][artifact.trial] = artifact.array
        if (fits := result.fits) is None:
            return
        design = self.design
        fold = [*design.outer, *design.inner][result.fold]
        diverged = fits.status == Status.DIVERGED
        prediction: Any = None
        errors: Any = None
        scores = None
        if design.task is not None and fits.test_scores is not None:
            scores = np.where(diverged[:, None, None], 0, fits.test_scores)
            prediction = np.where(diverged[:, None], -1, scores.argmax(axis=2))
            errors = np.where(diverged[:, None], np.nan, design.task.squared_errors(scores, design.labels[fold.test]))
        if result.trials[0] >= design.shape[0]:
            self.baselines[result.trials[:, None] - design.shape[0], result.fold, fold.test] = prediction
        elif fold.serves:
            if "test_loss" in fits.values:
                errors = np.repeat(fits.values["test_loss"][:, None], len(fold.test), axis=1)
            right = np.zeros_like(errors) if prediction is None else prediction == design.labels[fold.test]
            for side, (_, mask) in enumerate(fold.serves):
                totals = np.stack([right[:, mask].sum(axis=1), errors[:, mask].sum(axis=1), diverged])
                self.inner[:, result.trials, result.fold - len(design.outer), result.seeds, side] = totals
        else:
            self._add_runs(result, fits, prediction, errors, scores)

    def _add_runs(self, result: Result, fits: Fits, prediction: Any, errors: Any, scores: Any) -> None:
        setting, fold, seed = result.trials, result.fold, result.seeds
        self.status[setting, fold, seed] = fits.status
        self.forms[setting] = result.form
        values = {"epochs": fits.epochs, "seconds": fits.seconds}
        if prediction is not None:
            test = self.design.outer[fold].test
            self.prediction[setting[:, None], fold, seed[:, None], test] = prediction
            values |= _class_metrics(prediction, self.design.labels[test], len(self.design.classes))
            values["test_mse"] = errors.mean(axis=1)
            if self.votes:
                np.add.at(self.votes[fold], setting, np.float64(scores.clip(-1e4, 1e4).astype(np.float16)))
        values |= fits.values
        diverged = fits.status == Status.DIVERGED
        for name in self.values.keys() & values.keys():
            worst = 0 if name.endswith("accuracy") else np.nan
            judged = name not in ("epochs", "seconds", "dims", "partiality")
            self.values[name][setting, fold, seed] = np.where(diverged & judged, worst, values[name])
        length = marks_for(self.design.epochs)
        for name, curves in fits.curves.items():  # a run that has ended keeps its last value
            if name not in self.curves:
                self.curves[name] = np.full((*self.design.shape, length), np.nan, np.float32)
            self.curves[name][setting, fold, seed] = curves[:, np.arange(length).clip(max=curves.shape[-1] - 1)]
        if fits.params is not None:
            for run, (trial, slot) in enumerate(zip(setting.tolist(), seed.tolist(), strict=True)):
                self.params[trial, fold][slot] = fits.params.take(slice(run, run + 1))

    def dataset(self, coords: dict[str, Any], attrs: dict[str, Any]) -> xr.Dataset:
        """Everything gathered, with the caller's further coordinates and attributes."""
        design = self.design
        rows = slice(None) if len(design.distinct) == design.shape[0] else design.distinct
        variables: dict[str, Any] = {"status": (RUN, _STATUS_NAMES[self.status[rows]])}
        variables |= {name: (RUN, values[rows]) for name, values in self.values.items() if name != "dims"}
        if not np.isnan(self.values["dims"]).all():
            variables["dims_used"] = RUN[:2], self.values["dims"][rows, :, 0]
        variables["form"] = "setting", self.forms[rows]
        for name, curves in sorted(self.curves.items()):
            variables[f"{name.removesuffix('_loss')}_curve"] = (*RUN, "epoch"), curves[rows]
        if self.params:
            kept = {place: Params.join([runs[slot] for slot in sorted(runs)]) for place, runs in self.params.items()}
            variables |= params.pack(kept, design.distinct, len(design.outer))
        coords = {
            "setting": np.arange(len(design.variants)),
            "fold": np.arange(len(design.outer)),
            "seed": np.array(design.seeds),
            "epoch": MARKS[: marks_for(design.epochs)].clip(max=design.epochs),
            "variant": ("setting", np.array(design.variants)),
            **{key: ("setting", _column(values)) for key, values in design.swept.items()},
            **coords,
        }
        if design.classes:
            coords["class"] = np.array(design.classes)
            variables |= self._classification(rows)
        if design.inner:
            variables |= {name: (RUN[:2], values[rows]) for name, values in self._inner_scores().items()}
        scores = self.values.get("test_accuracy", self.values["epochs"])[rows, :, 0].mean(axis=1)
        variables |= artifacts.pack(self.artifacts, design.distinct, design.variants, scores)
        attrs = {
            "format_version": FORMAT_VERSION,
            "metrics": " ".join(design.metrics),
            "swept": " ".join(design.swept),
            **attrs,
        }
        return xr.Dataset(variables, coords, attrs)

    def _classification(self, rows: Any) -> dict[str, Any]:
        design = self.design
        roles = np.full((len(design.outer), len(design.labels)), "unused", "U10")
        ensemble = np.full(self.prediction[:, :, 0].shape, -1, self.prediction.dtype)
        for number, fold in enumerate(design.outer):
            for role, members in zip(ROLES, fold[:3], strict=True):
                roles[number, members] = role
            if self.votes:
                any_stable = ((self.status[:, number] != Status.DIVERGED) & (self.status[:, number] != 0)).any(axis=1)
                ensemble[:, number, fold.test] = np.where(any_stable[:, None], self.votes[number].argmax(axis=2), -1)
        return {
            "label": ("image", design.labels),
            "role": (("fold", "image"), roles),
            "prediction": ((*RUN, "image"), self.prediction[rows]),
            "ensemble_prediction": (
                ("setting", "fold", "image"),
                (ensemble if self.votes else self.prediction[:, :, 0])[rows],
            ),
            "baseline_prediction": (("baseline", "fold", "image"), self.baselines),
            "baseline": ("baseline", np.array(BASELINES)),
        }

    def _inner_scores(self) -> dict[str, np.ndarray]:
        """For each setting and outer fold, the scores over its inner folds' images and the seeds."""
        correct, error, diverged, images = np.zeros((4, *self.design.shape[:2]))
        for number, fold in enumerate(self.design.inner):
            for side, (outer, mask) in enumerate(fold.serves):
                totals = self.inner[:, :, number, :, side]
                ran = ~np.isnan(totals[0])
                for total, values in zip((correct, error, diverged), totals, strict=True):
                    total[:, outer] += values.sum(axis=1, where=ran)
                images[:, outer] += ran.sum(axis=1) * mask.sum()
        images[images == 0] = np.nan
        return {"inner_accuracy": correct / images, "inner_mse": error / images, "inner_diverged": diverged.astype(int)}


def _class_metrics(prediction: np.ndarray, labels: np.ndarray, classes: int) -> dict[str, np.ndarray]:
    """Partiality is the spread of the correct answers over the classes."""
    run, image = np.nonzero(prediction == labels)
    correct = np.bincount(run * classes + labels[image], minlength=len(prediction) * classes).reshape(-1, classes)
    sizes = np.bincount(labels, minlength=classes)
    return {
        "test_accuracy": correct.sum(axis=1) / len(labels),
        "partiality": correct.std(axis=1),
        "balanced_accuracy": (correct[:, sizes > 0] / sizes[sizes > 0]).mean(axis=1),
    }


def _column(values: list[Any]) -> np.ndarray:
    """Numbers where a key's values all are, else text. A setting that does not use the key has NaN or ''."""
    values = [value[0] if isinstance(value, tuple) and len(value) == 1 else value for value in values]
    if all(value is None or type(value) in (int, float) for value in values):
        return np.array([np.nan if value is None else value for value in values])
    return np.array(["" if value is None else show(value) for value in values])
