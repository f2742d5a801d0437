"""Each variant's answer: the setting that each fold chose without its test people, and how that did."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from jaxface.base.errors import InputError, suggest
from jaxface.interfaces.metrics import Metric, Predictions
from jaxface.results.tested import has_tests, known_metrics, list_tests, metric_of, of_runs, predicts

# How a variant's settings were chosen.
SINGLE = "only setting"
NESTED = "nested"
ON_TEST = "best on test (optimistic)"
# Scores that agree to so many decimals are tied, whatever the order in which they were summed.
_TIE_DECIMALS = 12
# Settings are scored so many at a time that their predictions have about this many values.
_VALUES_AT_ONCE = 2**21


class Answer(NamedTuple):
    """One variant's result.

    Attributes:
        chosen: a setting's position for each fold.
        predictions: of the seeds that ran, for the results' list of tests.
        is_random: whether other seeds would give other predictions.
    """

    variant: str
    selection: str
    chosen: np.ndarray
    predictions: Predictions
    is_random: bool

    @property
    def is_honest(self) -> bool:
        return self.selection != ON_TEST


class OverSeeds(NamedTuple):
    """For each setting, a value's mean and standard deviation over the seeds that ran, and their number."""

    mean: np.ndarray
    std: np.ndarray
    seeds: np.ndarray


def variants(results: xr.Dataset) -> dict[str, np.ndarray]:
    """The positions of each variant's settings, in the sweep's order."""
    members: dict[str, list[int]] = {}
    for position, name in enumerate(results["variant"].values.tolist()):
        members.setdefault(name, []).append(position)
    return {name: np.array(positions) for name, positions in members.items()}


def value_names(results: xr.Dataset) -> list[str]:
    """What `per_seed` can give: each run's values, and the metrics that only pooled predictions have."""
    pooled = [metric.column for metric in known_metrics(results)] if predicts(results) else []
    return list(dict.fromkeys([*results.attrs["metrics"].split(), *pooled]))


def seeds_run(results: xr.Dataset) -> np.ndarray:
    """(setting, seed): whether it ran. A setting with no randomness runs with the first seed only."""
    return results["status"].values[:, 0] != ""


def per_seed(results: xr.Dataset, name: str) -> np.ndarray:
    """(setting, seed): a value over all folds. A test score is that of the pooled predictions; NaN spreads."""
    if predicts(results):
        for metric in known_metrics(results):
            if metric.column == name and not metric.is_mean:
                return _pooled(results, metric)
    weights = None
    if name.startswith("test_"):
        weights = np.bincount(list_tests(results).fold, minlength=results.sizes["fold"])
    return np.average(results[name].values, axis=1, weights=weights)


def over_seeds(results: xr.Dataset, name: str) -> OverSeeds:
    values = per_seed(results, name)
    ran = seeds_run(results)
    seeds = ran.sum(axis=1)
    mean = values.sum(axis=1, where=ran) / seeds
    squares = np.square(values - mean[:, None]).sum(axis=1, where=ran)
    degrees_of_freedom = np.where(seeds > 1, seeds - 1, np.nan)
    return OverSeeds(mean, np.sqrt(squares / degrees_of_freedom), seeds)


def diverged(results: xr.Dataset) -> np.ndarray:
    """How many runs of each setting diverged."""
    return (results["status"].values == "diverged").sum(axis=(1, 2))


def setting_places(results: xr.Dataset) -> np.ndarray:
    """Each setting's place by its test score, 0 the best: stable first, then the metric, then error, then order."""
    metric = metric_of(results)
    error_name = next(name for name in ("test_mse", "test_loss", "train_loss") if name in results)
    error = over_seeds(results, error_name).mean
    values = over_seeds(results, metric.column).mean if has_tests(results) else error
    return np.argsort(_order(metric, diverged(results), values, error))


def best_settings(results: xr.Dataset) -> dict[str, int]:
    """The position of each variant's best setting, judged on the test set."""
    places = setting_places(results)
    return {name: int(members[places[members].argmin()]) for name, members in variants(results).items()}


def answers(results: xr.Dataset) -> list[Answer]:
    """A variant with several settings and no inner folds falls back on its best on test, and says so."""
    if not has_tests(results):
        return []
    tests = list_tests(results)
    status = results["status"].values
    folds = np.arange(results.sizes["fold"])
    is_nested = "inner_diverged" in results
    best_on_test = {} if is_nested else best_settings(results)
    found = []
    for name, members in variants(results).items():
        if len(members) == 1:
            selection = SINGLE
            chosen = np.full(len(folds), members[0])
        elif is_nested:
            selection = NESTED
            chosen = _best_on_inner_folds(results, members)
        else:
            selection = ON_TEST
            chosen = np.full(len(folds), best_on_test[name])
        seeds = _seeds_to_read(status[chosen, folds] != "")
        predictions = of_runs(results, tests, chosen[tests.fold], seeds[tests.fold].T)
        is_random = bool(results["is_random"].values[chosen].any())
        found.append(Answer(name, selection, chosen, predictions, is_random))
    return found


def answer_of(results: xr.Dataset, variant: str | None) -> Answer:
    """A variant's answer, or with None the first one's."""
    found = {answer.variant: answer for answer in answers(results)}
    if variant is not None and variant not in found:
        raise InputError(f"there is no variant {variant!r}; {suggest(variant, found)}")
    return found[variant or next(iter(found))]


def ranked_answers(results: xr.Dataset) -> list[Answer]:
    """From the best headline to the worst, and then those that have none."""
    found = answers(results)
    metric = metric_of(results)
    values = [metric(answer.predictions).mean() if answer.is_honest else np.nan for answer in found]
    return [found[position] for position in metric.best_first(np.array(values))]


def _best_on_inner_folds(results: xr.Dataset, members: np.ndarray) -> np.ndarray:
    """For each outer fold, the one of these settings that its inner folds prefer."""
    metric = metric_of(results)
    failures = results["inner_diverged"].values[members]
    values = results[f"inner_{metric.name}"].values[members]
    errors = results["inner_mse"].values[members]
    best = []
    for fold in range(results.sizes["fold"]):
        order = _order(metric, failures[:, fold], values[:, fold], errors[:, fold])
        best.append(order[0])
    return members[best]


def _seeds_to_read(ran: np.ndarray) -> np.ndarray:
    """(fold, seed): whose predictions to take, given which seeds ran in each fold's chosen setting.

    One fold may choose a setting with no randomness, and another a random one. The single seed of the first then
    stands for all the seeds of the second.
    """
    own = np.arange(ran.shape[1])
    first_that_ran = ran.argmax(axis=1, keepdims=True)
    return np.where(ran, own, first_that_ran)[:, ran.any(axis=0)]


def _pooled(results: xr.Dataset, metric: Metric) -> np.ndarray:
    """(setting, seed): a metric of the predictions of all folds together."""
    tests = list_tests(results)
    values = np.full((results.sizes["setting"], results.sizes["seed"]), np.nan)
    settings, seeds = np.nonzero(seeds_run(results))
    batch_size = max(1, _VALUES_AT_ONCE // len(tests.image))
    for start in range(0, len(settings), batch_size):
        batch = slice(start, start + batch_size)
        predictions = of_runs(results, tests, settings[batch, None], seeds[batch, None])
        values[settings[batch], seeds[batch]] = metric(predictions)
    return values


def _order(metric: Metric, failures: np.ndarray, values: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Positions from best to worst: those that never diverged, then by the metric, then by error. NaN sorts last."""
    costs = -values.round(_TIE_DECIMALS) if metric.higher_is_better else values
    return np.lexsort((error, costs, failures > 0))
