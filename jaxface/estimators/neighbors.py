"""k nearest neighbours, under the Euclidean or the χ² distance."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from jaxface.base.errors import InputError
from jaxface.data.copies.groups import find_copies
from jaxface.interfaces.estimator import Estimator
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.keys import Count
from jaxface.interfaces.task import Task
from jaxface.transforms.neighbors import nearest


@dataclass(frozen=True)
class Neighbors(Estimator):
    """Scores are the neighbours' mean values, or the shares of their votes.

    The lowest class wins a tie, as in scikit-learn."""

    neighbors: Count = 1
    distance: Literal["euclidean", "chi2"] = "euclidean"
    is_thread_safe: ClassVar[bool] = True

    def fit(self, train: Examples, task: Task, seed: int) -> dict[str, np.ndarray]:
        if self.distance == "chi2" and train.x.min() < 0:
            raise InputError("model.distance = 'chi2' needs features that are never negative, unlike these.")
        return {"features": train.x, "labels": train.y}

    def predict(self, params: dict[str, np.ndarray], x: np.ndarray, task: Task) -> np.ndarray:
        count = min(self.neighbors, len(params["labels"]))
        neighbors = nearest(x, params["features"], count, _chi2_rows if self.distance == "chi2" else None)
        return votes(params["labels"][neighbors], task)

    def predict_training(self, params: dict[str, np.ndarray], x: np.ndarray, task: Task) -> np.ndarray:
        if self.neighbors > 1:
            return self.predict(params, x, task)
        return votes(params["labels"][find_copies([x])][:, None], task)  # each row's nearest is the first just like it


def votes(targets: np.ndarray, task: Task) -> np.ndarray:
    """(example, output) scores from the (example, voter) targets of some training rows."""
    return task.ideal_scores(targets).mean(axis=1, dtype=np.float32)


def _chi2_rows(queries: np.ndarray, train: np.ndarray) -> np.ndarray:
    from jaxface.compute.devices import map_rows

    # Rounding the shape up lets folds of unequal size share one compiled program; zeros add nothing to χ².
    rows, columns = (-np.array(train.shape)) % (128, 256)
    queries, padded = np.pad(queries, ((0, 0), (0, columns))), np.pad(train, ((0, rows), (0, columns)))
    return map_rows(chi2, (), queries, np.ascontiguousarray(padded.T), chunk=8)[:, : len(train)]


def chi2(query: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Σ (a − b)² / (a + b) from one query to each column of `train`; an empty bin adds nothing."""
    import jax

    def add(total: np.ndarray, pair: tuple) -> tuple:
        a, b = pair
        return total + (a - b) ** 2 / (a + b + 1e-30), None

    return jax.lax.scan(add, 0 * train[0], (query, train), unroll=16)[0]
