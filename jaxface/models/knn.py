"""k nearest neighbours, under the Euclidean or the χ² distance."""

import numpy as np

from jaxface.features.neighbors import nearest
from jaxface.spec.schema import Model


def scores(queries: np.ndarray, train: np.ndarray, labels: np.ndarray, spec: Model, classes: int) -> np.ndarray:
    """(query, class) shares of the neighbours' votes. The lowest class wins a tie, as in scikit-learn."""
    count = min(spec.neighbors, len(train))
    neighbors = nearest(queries, train, count, _chi2_rows if spec.distance == "chi2" else None)
    return (labels[neighbors][..., None] == np.arange(classes)).mean(axis=1, dtype=np.float32)


def _chi2_rows(queries: np.ndarray, train: np.ndarray) -> np.ndarray:
    from jaxface.devices import map_rows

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
