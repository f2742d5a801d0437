"""The neighbour graph that the locality-preserving methods share."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from jaxface.base.errors import InputError
from jaxface.transforms.neighbors import distance_chunks, smallest


class Neighborhood(NamedTuple):
    """A point's `neighbors` nearest, or all within `radius` if that is given, with `binary` or `heat` weights."""

    neighbors: int
    radius: float | None = None
    weights: str = "binary"


def directed_graph(x: np.ndarray, spec: Neighborhood, labels: np.ndarray | None = None) -> sparse.csr_array:
    """Row i has a weight for each neighbour of point i: its k nearest, or those within the radius.

    With `labels`, neighbours come from the point's own class. A point is not its own neighbour.
    """
    edges, total = [], 0.0
    for start, squares in distance_chunks(x, x):
        rows = np.arange(len(squares))
        squares[rows, start + rows] = 0
        total += np.sqrt(squares.clip(0)).sum() if spec.weights == "heat" else 0
        squares[rows, start + rows] = np.inf
        if labels is not None:
            squares[labels[start + rows, None] != labels] = np.inf
        if spec.radius:
            i, j = np.nonzero(squares < spec.radius**2)
        else:
            chosen = smallest(squares, min(spec.neighbors, len(x) - 1))
            i, j = rows.repeat(chosen.shape[1]), chosen.ravel()
        real = np.isfinite(squares[i, j])
        edges.append((start + i[real], j[real], squares[i, j][real]))
    i, j, squares = map(np.concatenate, zip(*edges, strict=True))
    if not len(i):
        remedy = f"raise projection.radius = {spec.radius}" if spec.radius else "every class has only one image"
        raise InputError(f"the neighbour graph has no edges; {remedy}.")
    weights = np.exp(-squares.clip(0) / (2 * (total / len(x) ** 2) ** 2)) if total else np.ones(len(i))
    return sparse.csr_array((weights, (i, j)), shape=(len(x), len(x)))


def graph(x: np.ndarray, spec: Neighborhood, labels: np.ndarray | None = None) -> sparse.csr_array:
    """Two points are joined if either is a neighbour of the other."""
    directed = directed_graph(x, spec, labels)
    return directed.maximum(directed.T)


def scatters(x: np.ndarray, weights: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """XᵀLX and XᵀDX, where D holds the row sums of the weights S, and L = D − S."""
    degree = (x.T * weights.sum(axis=1)) @ x
    return degree - x.T @ (weights @ x), degree
