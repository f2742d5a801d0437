"""Distances between rows, a chunk of queries at a time so that memory stays bounded."""

from collections.abc import Callable, Iterator

import numpy as np

from jaxface.base.machine import blas_threads_for

Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]
_CELLS = 2**23


def distance_chunks(
    queries: np.ndarray, train: np.ndarray, distance: Distance | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    """The first query's position and the (query, train) distances: squared Euclidean unless given."""
    if distance is None:
        centre = train.mean(axis=0, dtype=np.result_type(train, np.float32))  # keeps the expansion below accurate
        queries, train = queries - centre, train - centre
        norms = np.einsum("ij,ij->i", train, train)
    size = max(1, _CELLS // len(train))
    for start in range(0, len(queries), size):
        chunk = queries[start : start + size]
        if distance is not None:
            yield start, distance(chunk, train)
            continue
        with blas_threads_for(chunk.size * len(train)):
            squares = (-2 * chunk) @ train.T
        squares += norms
        squares += np.einsum("ij,ij->i", chunk, chunk)[:, None]
        yield start, squares


def nearest(queries: np.ndarray, train: np.ndarray, count: int, distance: Distance | None = None) -> np.ndarray:
    """(query, count): the positions of the nearest training rows, in no particular order."""
    return np.concatenate([smallest(chunk, count) for _, chunk in distance_chunks(queries, train, distance)])


def smallest(distances: np.ndarray, count: int) -> np.ndarray:
    if count == 1:
        return distances.argmin(axis=1)[:, None]
    return np.argpartition(distances, count - 1, axis=1)[:, :count].copy()
