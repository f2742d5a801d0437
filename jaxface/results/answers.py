"""Each variant's answer: the setting that each fold chose without its test people, and how that did."""

from typing import NamedTuple

import numpy as np
import xarray as xr

SINGLE, NESTED, ON_TEST = "only setting", "nested", "best on test (optimistic)"


class Answer(NamedTuple):
    """`chosen` has a setting's position for each fold. `prediction` is (fold, seed, image), over the seeds that ran."""

    variant: str
    selection: str
    chosen: np.ndarray
    best: int
    prediction: np.ndarray
    hits: np.ndarray

    @property
    def is_honest(self) -> bool:
        return self.selection != ON_TEST


def classifies(results: xr.Dataset) -> bool:
    return "prediction" in results


def variants(results: xr.Dataset) -> dict[str, np.ndarray]:
    """The positions of each variant's settings, in the sweep's order."""
    members: dict[str, list[int]] = {}
    for position, name in enumerate(results["variant"].values.tolist()):
        members.setdefault(name, []).append(position)
    return {name: np.array(positions) for name, positions in members.items()}


def tested(results: xr.Dataset) -> np.ndarray:
    """(fold, image)."""
    return results["role"].values == "test"


def clusters(results: xr.Dataset) -> np.ndarray:
    """Each image's person as a number, or its own number where the people are unknown."""
    names, numbers = np.unique(results["subject"].values, return_inverse=True)
    return numbers if names[-1] else np.arange(len(numbers))


def per_seed(results: xr.Dataset, metric: str) -> np.ndarray:
    """(setting, seed): a metric over all folds. Test scores count each test image once; NaN spreads."""
    pooled = metric in ("test_accuracy", "test_mse") and classifies(results)
    return np.average(results[metric].values, axis=1, weights=tested(results).sum(axis=1) if pooled else None)


def over_seeds(results: xr.Dataset, metric: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each setting's mean, standard deviation and number of seeds."""
    values, ran = per_seed(results, metric), results["status"].values[:, 0] != ""
    count = ran.sum(axis=1)
    mean = values.sum(axis=1, where=ran) / count
    squares = np.square(values - mean[:, None]).sum(axis=1, where=ran)
    return mean, np.sqrt(squares / np.where(count > 1, count - 1, np.nan)), count


def diverged(results: xr.Dataset) -> np.ndarray:
    return (results["status"].values == "diverged").sum(axis=(1, 2))


def ranking(results: xr.Dataset) -> np.ndarray:
    """Each setting's place by its test score, 0 the best: stable first, then accuracy, then error, then order."""
    error = next(name for name in ("test_mse", "test_loss", "train_loss") if name in results)
    accuracy = over_seeds(results, "test_accuracy")[0] if classifies(results) else 0 * diverged(results)
    return np.argsort(_order(diverged(results), accuracy, over_seeds(results, error)[0]))


def best_settings(results: xr.Dataset) -> dict[str, int]:
    places = ranking(results)
    return {name: int(members[places[members].argmin()]) for name, members in variants(results).items()}


def answers(results: xr.Dataset) -> list[Answer]:
    """A variant with several settings and no inner folds falls back on its best on test, and says so."""
    if not classifies(results):
        return []
    folds, labels, status = (np.arange(results.sizes["fold"]), results["label"].values, results["status"].values)
    inner = [results[name].values for name in ("inner_diverged", "inner_accuracy", "inner_mse") if name in results]
    found = []
    for (name, members), best in zip(variants(results).items(), best_settings(results).values(), strict=True):
        selection, chosen = SINGLE if len(members) == 1 else ON_TEST, np.full(len(folds), best)
        if len(members) > 1 and inner:
            selection, chosen = (NESTED, members[[_order(*(s[members, fold] for s in inner))[0] for fold in folds]])
        # A setting with no randomness has one seed, which stands for all of them beside a rival's.
        ran = status[chosen, folds] != ""
        seeds = np.where(ran, np.arange(ran.shape[1]), 0)[:, ran.any(axis=0)]
        prediction = results["prediction"].values[chosen[:, None], folds[:, None], seeds]
        found.append(Answer(name, selection, chosen, best, prediction, (prediction == labels).mean(axis=1)))
    return found


def _order(unstable: np.ndarray, accuracy: np.ndarray, error: np.ndarray) -> np.ndarray:
    return np.lexsort((error, -accuracy.round(12), unstable > 0))
