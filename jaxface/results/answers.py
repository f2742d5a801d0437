"""Each variant's answer: the setting that each fold chose without its test people, and how that did."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from jaxface.base.errors import InputError, suggest
from jaxface.interfaces.metrics import Metric, Predictions
from jaxface.results.tested import has_tests, known_metrics, list_tests, metric_of, of_runs, predicts

SINGLE, NESTED, ON_TEST = "only setting", "nested", "best on test (optimistic)"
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


def per_seed(results: xr.Dataset, name: str) -> np.ndarray:
    """(setting, seed): a value over all folds. A test score is that of the pooled predictions; NaN spreads."""
    for metric in known_metrics(results) if predicts(results) else ():
        if metric.column == name and not metric.is_mean:
            return _pooled(results, metric)
    weights = None
    if name.startswith("test_"):
        weights = np.bincount(list_tests(results).fold, minlength=results.sizes["fold"])
    return np.average(results[name].values, axis=1, weights=weights)


def over_seeds(results: xr.Dataset, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each setting's mean, standard deviation and number of seeds."""
    values = per_seed(results, name)
    ran = results["status"].values[:, 0] != ""
    count = ran.sum(axis=1)
    mean = values.sum(axis=1, where=ran) / count
    squares = np.square(values - mean[:, None]).sum(axis=1, where=ran)
    return mean, np.sqrt(squares / np.where(count > 1, count - 1, np.nan)), count


def diverged(results: xr.Dataset) -> np.ndarray:
    return (results["status"].values == "diverged").sum(axis=(1, 2))


def ranking(results: xr.Dataset) -> np.ndarray:
    """Each setting's place by its test score, 0 the best: stable first, then the metric, then error, then order."""
    metric = metric_of(results)
    error = over_seeds(results, next(name for name in ("test_mse", "test_loss", "train_loss") if name in results))[0]
    values = over_seeds(results, metric.column)[0] if has_tests(results) else error
    return np.argsort(_order(metric, diverged(results), values, error))


def best_settings(results: xr.Dataset) -> dict[str, int]:
    places = ranking(results)
    return {name: int(members[places[members].argmin()]) for name, members in variants(results).items()}


def answers(results: xr.Dataset) -> list[Answer]:
    """A variant with several settings and no inner folds falls back on its best on test, and says so."""
    if not has_tests(results):
        return []
    metric, tests, status = metric_of(results), list_tests(results), results["status"].values
    folds = np.arange(results.sizes["fold"])
    names = ("inner_diverged", f"inner_{metric.name}", "inner_mse")
    inner = [results[name].values for name in names if name in results]
    best = {} if inner else best_settings(results)
    found = []
    for name, members in variants(results).items():
        if len(members) == 1:
            selection, chosen = SINGLE, members[0 * folds]
        elif inner:
            firsts = [_order(metric, *(scores[members, fold] for scores in inner))[0] for fold in folds]
            selection, chosen = NESTED, members[firsts]
        else:
            selection, chosen = ON_TEST, np.full(len(folds), best[name])
        # A setting with no randomness has one seed, which stands for all of them beside a rival's.
        ran = status[chosen, folds] != ""
        seeds = np.where(ran, np.arange(ran.shape[1]), ran.argmax(axis=1)[:, None])[:, ran.any(axis=0)]
        predictions = of_runs(results, tests, chosen[tests.fold], seeds[tests.fold].T)
        found.append(Answer(name, selection, chosen, predictions, bool(results["is_random"].values[chosen].any())))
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


def _pooled(results: xr.Dataset, metric: Metric) -> np.ndarray:
    tests = list_tests(results)
    values = np.full((results.sizes["setting"], results.sizes["seed"]), np.nan)
    settings, seeds = np.nonzero(results["status"].values[:, 0] != "")
    size = max(1, _VALUES_AT_ONCE // len(tests.image))
    for start in range(0, len(settings), size):
        runs = settings[start : start + size], seeds[start : start + size]
        values[runs] = metric(of_runs(results, tests, runs[0][:, None], runs[1][:, None]))
    return values


def _order(metric: Metric, unstable: np.ndarray, values: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Positions from best to worst. NaN sorts last."""
    costs = -values.round(12) if metric.higher_is_better else values
    return np.lexsort((error, costs, unstable > 0))
