"""95% intervals for any metric, with people as the independent units."""

from typing import NamedTuple

import numpy as np

from jaxface.interfaces.metrics import ACCURACY, Metric, Predictions
from jaxface.results.statistics import cautious_low, clopper_pearson, jackknife_variance, t_quantile

# More clusters than this are merged into so many groups before each is left out in turn.
_MOST_GROUPS = 100
_MOST_GROUPS_RECOUNTED = 30
# An error's interval allows for so many more people like the worst. With one, that of the RMSE covers under 93%.
_UNSEEN_WORST_PEOPLE = 2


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
    if metric.scale != "share":
        return Estimate(value, *_of_values(metric, value, predictions, clusters))
    if clusters.max() == 0:  # one person shows no spread
        return Estimate(value, 0.0, 1.0)
    if metric is ACCURACY:
        return Estimate(value, *_of_accuracy(value, predictions, clusters, images))
    return Estimate(value, *_of_class_mean(metric, value, predictions, clusters, images))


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
    parts = np.stack([metric.totals(predictions.take(own)) for own in members])
    return metric.value(parts.sum(axis=0) - parts).mean(axis=1)


def _of_accuracy(
    value: float, predictions: Predictions, clusters: np.ndarray, images: np.ndarray
) -> tuple[float, float]:
    """Korn and Graubard's interval: Clopper and Pearson's, at the sample size that the spread of people implies."""
    people = int(clusters.max()) + 1
    hits = np.mean(predictions.classes == predictions.truth, axis=0)
    residuals = np.bincount(clusters, hits - value)
    variance = people / (people - 1) * np.square(residuals).sum() / len(hits) ** 2
    units = float(_units_by_class(predictions.truth, clusters, images).sum())
    return clopper_pearson(value, _effective_size(value, variance, units) * _shrinkage(units, people))


def _of_class_mean(
    metric: Metric, value: float, predictions: Predictions, clusters: np.ndarray, images: np.ndarray
) -> tuple[float, float]:
    """Korn and Graubard's interval for a mean over classes, with the jackknife's variance.

    Misses weigh unequally in such a mean, and a sample that lacks the heavy ones looks both better and surer than it
    is. So the lower end allows for one more miss in the rarest class, or one more person like the worst.
    """
    left_out = leave_each_out(metric, predictions, merge_groups(metric, clusters))
    units = _units_by_class(predictions.truth, clusters, images)
    most = len(units) ** 2 / (1 / units).sum()
    size = _effective_size(value, jackknife_variance(left_out), most) * _shrinkage(units.sum(), len(left_out))
    rarest_miss = 1 / (len(units) * units.min())
    worst_person = np.fmax.reduce(left_out) - value
    _, high = clopper_pearson(value, size)
    return cautious_low(value, size, np.fmax(rarest_miss, worst_person)), high


def _effective_size(share: float, variance: float, most: float) -> float:
    """How many independent tests would give a share this variance."""
    if variance > 0 and 0 < share < 1:
        return min(most, share * (1 - share) / variance)
    return most


def _shrinkage(units: float, people: int) -> float:
    """The factor on the effective size for a variance that is known from few people."""
    return min(1, t_quantile(units - 1) / t_quantile(people - 1)) ** 2


def _units_by_class(truth: np.ndarray, clusters: np.ndarray, images: np.ndarray) -> np.ndarray:
    """The most independent tests that each class can have.

    Each image counts once. Someone who shows one class only counts once in all, since their label may belong to
    them, as a diagnosis does, and a model is then right or wrong about the person.
    """
    _, first = np.unique(images, return_index=True)
    classes = int(truth.max()) + 1
    cells, sizes = np.unique(clusters[first] * classes + truth[first], return_counts=True)
    person, label = np.divmod(cells, classes)
    shows_one_class = np.bincount(person)[person] == 1
    units = np.bincount(label, np.where(shows_one_class, 1, sizes))
    return units[units > 0]


def _of_values(metric: Metric, value: float, predictions: Predictions, clusters: np.ndarray) -> tuple[float, float]:
    """A jackknife t interval, on the logarithm of an error or Fisher's z of a correlation.

    People's errors are skewed, and a sample that lacks the extreme people looks surer than it is. So an error's upper
    end allows for more people like the worst, and each end of a correlation for one more like the most extreme.
    """
    is_error = metric.scale == "error"
    widest = (0.0, np.inf) if is_error else (-1.0, 1.0)
    groups = merge_groups(metric, clusters)
    people = int(groups.max()) + 1
    if people < 3:
        return widest
    forward, back = (np.log, np.exp) if is_error else (np.arctanh, np.tanh)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        left_out = forward(leave_each_out(metric, predictions, groups))
        variance = jackknife_variance(left_out)
        if not np.isfinite(variance):
            return (value, value) if value == (0 if is_error else 1) else widest
        centre = forward(value)
        reach = t_quantile(people - 1) * np.sqrt(variance)
        pulls = np.append(centre - left_out, 0)  # how far each person moves the value
        if is_error:
            low = centre - reach
            high = centre + reach + _UNSEEN_WORST_PEOPLE * pulls.max()
        else:
            low = centre - reach + pulls.min()
            high = centre + reach + pulls.max()
        return float(back(low)), float(back(high))
