"""95% intervals for any metric, with people as the independent units."""

from typing import NamedTuple

import numpy as np

from jaxface.interfaces.metrics import ACCURACY, AUC, Metric, Predictions
from jaxface.results.statistics import clopper_pearson, jackknife_variance, t_quantile

# More clusters than this are merged into so many groups before each is left out in turn.
_MOST_GROUPS = 100
_MOST_GROUPS_RECOUNTED = 30
# Errors are skewed between people, and so few people tend to understate their spread; this many are taken off.
_SKEW_ALLOWANCE = 1.5


class Estimate(NamedTuple):
    """A metric's mean over seeds, and its interval."""

    value: float
    low: float
    high: float


def estimate(metric: Metric, predictions: Predictions, clusters: np.ndarray, images: np.ndarray) -> Estimate:
    """`clusters` and `images` have each test's person and image, since repeats test an image again."""
    value = float(metric(predictions).mean())
    if metric.scale == "loss" or np.isnan(value):
        return Estimate(value, np.nan, np.nan)
    clusters = np.unique(clusters, return_inverse=True)[1]
    if metric.scale == "share":
        return Estimate(value, *_of_share(metric, value, predictions, clusters, images))
    return Estimate(value, *_of_values(metric, value, predictions, clusters))


def merge_groups(metric: Metric, groups: np.ndarray) -> np.ndarray:
    """Groups numbered from 0, dealt into few enough to be left out one by one."""
    count = int(groups.max()) + 1
    most = _MOST_GROUPS if metric.is_additive else _MOST_GROUPS_RECOUNTED
    return groups if count <= most else (np.random.default_rng(0).permutation(count) % most)[groups]


def leave_each_out(metric: Metric, predictions: Predictions, groups: np.ndarray) -> np.ndarray:
    """The metric's mean over seeds without each group in turn."""
    members = [groups == group for group in range(groups.max() + 1)]
    if not metric.is_additive:
        return np.array([metric(predictions.take(~own)).mean() for own in members])
    totals = metric.totals(predictions)
    return np.array([metric.value(totals - metric.totals(predictions.take(own))).mean() for own in members])


def _of_share(
    metric: Metric, value: float, predictions: Predictions, clusters: np.ndarray, images: np.ndarray
) -> tuple[float, float]:
    """Korn and Graubard's interval: Clopper and Pearson's, at the sample size that the spread of people implies."""
    people = int(clusters.max()) + 1
    if people < 2:
        return 0.0, 1.0
    if metric is ACCURACY:
        hits = np.mean(predictions.classes == predictions.truth, axis=0)
        residuals = np.bincount(clusters, hits - value)
        variance = people / (people - 1) * np.square(residuals).sum() / len(hits) ** 2
    else:
        groups = merge_groups(metric, clusters)
        people = int(groups.max()) + 1
        variance = jackknife_variance(leave_each_out(metric, predictions, groups))

    units = _units_by_class(predictions.truth, clusters, images)
    if metric is ACCURACY:
        size = units.sum()
    elif metric is AUC:  # it varies no more than a share of the rarest class would
        size = units.min()
    else:
        size = len(units) ** 2 / (1 / units).sum()
    if variance > 0 and 0 < value < 1:
        size = min(size, value * (1 - value) / variance)
    size *= min(1, t_quantile(units.sum() - 1) / t_quantile(people - 1)) ** 2
    return clopper_pearson(value, size)


def _units_by_class(truth: np.ndarray, clusters: np.ndarray, images: np.ndarray) -> np.ndarray:
    """The most independent tests that each class can have.

    Each image counts once. Someone who shows one class only counts once in all, since their label may belong to
    them, as a diagnosis does, and a model is then right or wrong about the person.
    """
    _, first = np.unique(images, return_index=True)
    cells, sizes = np.unique(np.c_[clusters[first], truth[first]], axis=0, return_counts=True)
    shows_one_class = np.bincount(cells[:, 0])[cells[:, 0]] == 1
    units = np.bincount(cells[:, 1], np.where(shows_one_class, 1, sizes))
    return units[units > 0]


def _of_values(metric: Metric, value: float, predictions: Predictions, clusters: np.ndarray) -> tuple[float, float]:
    """A jackknife t interval, on the logarithm of an error or Fisher's z of a correlation."""
    is_error = metric.scale == "error"
    widest = (0.0, np.inf) if is_error else (-1.0, 1.0)
    groups = merge_groups(metric, clusters)
    people = int(groups.max()) + 1
    if people < 3:
        return widest
    forward, back = (np.log, np.exp) if is_error else (np.arctanh, np.tanh)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        variance = jackknife_variance(forward(leave_each_out(metric, predictions, groups)))
        if not np.isfinite(variance):
            return (value, value) if value == (0 if is_error else 1) else widest
        reach = t_quantile(people - 1) * np.sqrt(variance * people / (people - _SKEW_ALLOWANCE))
        return float(back(forward(value) - reach)), float(back(forward(value) + reach))
