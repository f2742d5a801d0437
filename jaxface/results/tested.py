"""The tests that some results hold, as one flat list, and what each model gave them."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from jaxface.interfaces.metrics import AUC, METRICS, Metric, Predictions, metrics_for
from jaxface.interfaces.task import Task

COLUMN_PREFIX = "column_"
# Classes are unbalanced if the commonest has more than this many times the tests of the rarest.
_BALANCED_RATIO = 1.5


class Tests(NamedTuple):
    """Each time that an image was tested, in order of fold and image.

    Attributes:
        fold: a position among the results' folds.
        cluster: a number for the image's person, or for the image itself where that is unknown.
    """

    repeat: np.ndarray
    image: np.ndarray
    fold: np.ndarray
    cluster: np.ndarray

    def take(self, chosen: np.ndarray) -> "Tests":
        return Tests(*(values[chosen] for values in self))


def list_tests(results: xr.Dataset) -> Tests:
    """The results may be a selection, so only the folds that they still have count."""
    folds = results["fold"].values
    tested_in = results["tested_in"].values
    repeat, image = np.nonzero(np.isin(tested_in, folds))
    by_number = np.argsort(folds)
    fold = by_number[np.searchsorted(folds[by_number], tested_in[repeat, image])]
    names = results["subject"].values
    people = np.unique(names, return_inverse=True)[1]
    clusters = np.where(names == "", len(names) + np.arange(len(names)), people)
    cluster = np.unique(clusters[image], return_inverse=True)[1]
    return Tests(repeat, image, fold, cluster).take(np.lexsort((image, fold)))


def task_of(results: xr.Dataset) -> Task | None:
    if "truth" in results:
        return Task(tuple(results["target"].values.tolist()), is_regression=True)
    return Task(tuple(results["class"].values.tolist())) if classifies(results) else None


def classifies(results: xr.Dataset) -> bool:
    return "predicted" in results


def predicts(results: xr.Dataset) -> bool:
    """Whether there is an output for each test, and not only a loss for each fold."""
    return "predicted" in results or "scores" in results


def has_tests(results: xr.Dataset) -> bool:
    return predicts(results) or "test_loss" in results


def knows_people(results: xr.Dataset) -> bool:
    return bool((results["subject"].values[list_tests(results).image] != "").all())


def metric_of(results: xr.Dataset) -> Metric:
    """The metric that leads the headline."""
    return METRICS[results.attrs["metric"]]


def known_metrics(results: xr.Dataset) -> list[Metric]:
    """The metrics that these results hold enough for."""
    return [metric for metric in metrics_for(task_of(results)) if metric is not AUC or "scores" in results]


def plain_metric(results: xr.Dataset) -> Metric:
    """Accuracy, or in regression the mean absolute error, whichever metric leads the headline."""
    return known_metrics(results)[0]


def plain_scores(predictions: Predictions) -> np.ndarray:
    """For each test, the share of seeds that were right, or their mean absolute error."""
    if predictions.classes is not None:
        return (predictions.classes == predictions.truth).mean(axis=0)
    return abs(predictions.scores - predictions.truth).mean(axis=(0, 2))


def is_unbalanced(results: xr.Dataset) -> bool:
    if not classifies(results):
        return False
    counts = np.bincount(results["label"].values[list_tests(results).image])
    return bool(counts.max() > _BALANCED_RATIO * counts[counts > 0].min())


def other_columns(results: xr.Dataset) -> dict[str, np.ndarray]:
    """The data's further columns, such as `eyes`, with a text for each image."""
    names = [str(name) for name in results.coords if str(name).startswith(COLUMN_PREFIX)]
    return {results[name].attrs["name"]: results[name].values for name in sorted(names)}


def of_runs(results: xr.Dataset, tests: Tests, settings: np.ndarray, seeds: np.ndarray) -> Predictions:
    """What runs gave the tests. The positions `settings` and `seeds` broadcast to (run, test)."""
    if not predicts(results):
        losses = results["test_loss"].values[settings, tests.fold, seeds]
        return Predictions(np.zeros((len(tests.image), 1)), None, losses[..., None], 1)
    return _read(results, tests, "", (settings, seeds))


def of_ensembles(results: xr.Dataset, tests: Tests, settings: np.ndarray) -> Predictions:
    """What the mean of each setting's seeds gave the tests. `settings` broadcasts to (run, test)."""
    return _read(results, tests, "ensemble_", (settings,))


def of_baseline(results: xr.Dataset, tests: Tests, baseline: int) -> Predictions:
    return _read(results, tests, "baseline_", (np.full((1, 1), baseline),))


def _read(results: xr.Dataset, tests: Tests, prefix: str, leading: tuple[np.ndarray, ...]) -> Predictions:
    def read(name: str) -> np.ndarray | None:
        return results[name].values[*leading, tests.repeat, tests.image] if name in results else None

    truth = results["label" if classifies(results) else "truth"].values[tests.image]
    outputs = results.sizes["class" if classifies(results) else "target"]
    return Predictions(truth, read(f"{prefix}predicted"), read(f"{prefix}scores"), outputs)
