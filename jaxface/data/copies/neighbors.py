"""Near neighbours among unit vectors, in O(n log n) time and linear memory.

A large set is halved again and again at the median of a random direction, and all pairs are compared within each
leaf. Close vectors are seldom parted, and several such trees make it rare that all of them part the same pair.
Medians keep the leaves equal however alike the vectors are, so the cost depends on their number alone.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxface.base.machine import blas_threads_for

NEIGHBORS = 3
_MOST_FOR_ALL_PAIRS = 2048
_LEAF_SIZE = 192
_TREES = 10
_SEED = 0
_NONE = -1


class _Nearest(NamedTuple):
    """For each row, (row, neighbor) arrays of other rows and their dot products with it. Empty places hold _NONE."""

    rows: np.ndarray
    similarity: np.ndarray


def find_close_pairs(vectors: np.ndarray, least_similarity: float) -> np.ndarray:
    """(pair, 2): each row with its most similar earlier rows, at most NEIGHBORS of them.

    That is enough to link a group of alike rows, whose pairs could be far too many to list.

    Args:
        vectors: float32 (row, dimension), each of length 1.
        least_similarity: the dot product that a pair must reach.
    """
    count, dimensions = vectors.shape
    with blas_threads_for(min(count, _MOST_FOR_ALL_PAIRS) ** 2 * dimensions):
        if count <= _MOST_FOR_ALL_PAIRS:
            nearest = _search(vectors, [np.arange(count)], least_similarity)
        else:
            nearest = _no_neighbors(count)
            for leaves in _grow_trees(vectors):
                nearest = _merge(nearest, _search(vectors, leaves, least_similarity))
    later, place = np.nonzero(nearest.rows != _NONE)
    return np.stack([nearest.rows[later, place], later], axis=1)


def _no_neighbors(count: int) -> _Nearest:
    return _Nearest(np.full((count, NEIGHBORS), _NONE), np.full((count, NEIGHBORS), -np.inf, np.float32))


def _grow_trees(vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Each tree's leaves, which between them hold every row once, each in ascending order."""
    rng = np.random.default_rng(_SEED)
    levels = math.ceil(math.log2(len(vectors) / _LEAF_SIZE))
    for _ in range(_TREES):
        # The difference of two rows points where the set varies, and away from what all its faces share.
        first, second = vectors[rng.integers(len(vectors), size=(2, levels))]
        nodes = [np.arange(len(vectors))]
        for positions in (first - second) @ vectors.T:
            halves = []
            for rows in nodes:
                middle = len(rows) // 2
                parted = rows[positions[rows].argpartition(middle)]
                halves += [parted[:middle], parted[middle:]]
            nodes = halves
        yield [np.sort(rows) for rows in nodes]


def _search(vectors: np.ndarray, leaves: list[np.ndarray], least_similarity: float) -> _Nearest:
    """Each row's most similar earlier rows within its leaf."""
    nearest = _no_neighbors(len(vectors))
    is_earlier = np.tri(max(map(len, leaves)), k=-1, dtype=bool)
    for rows in leaves:
        members = vectors[rows]
        # With a copy, NumPy calls the general product, which is quicker at these sizes than the symmetric one.
        similarity = members @ members.T.copy()
        is_close = (similarity >= least_similarity) & is_earlier[: len(rows), : len(rows)]
        seekers = np.flatnonzero(is_close.any(axis=1))
        if not len(seekers):
            continue
        candidates = np.where(is_close[seekers], similarity[seekers], -np.inf)
        each = np.arange(len(seekers))
        for place in range(NEIGHBORS):
            best = candidates.argmax(axis=1)
            best_similarity = candidates[each, best]
            nearest.rows[rows[seekers], place] = np.where(best_similarity > -np.inf, rows[best], _NONE)
            nearest.similarity[rows[seekers], place] = best_similarity
            candidates[each, best] = -np.inf
    return nearest


def _merge(known: _Nearest, found: _Nearest) -> _Nearest:
    """The most similar distinct neighbours from two searches."""
    is_repeat = np.zeros(found.rows.shape, bool)
    for place in range(NEIGHBORS):
        is_repeat |= found.rows == known.rows[:, place, None]
    rows = np.hstack([known.rows, np.where(is_repeat, _NONE, found.rows)])
    similarity = np.hstack([known.similarity, np.where(is_repeat, -np.inf, found.similarity)])
    best = np.argsort(-similarity, axis=1, kind="stable")[:, :NEIGHBORS]
    return _Nearest(np.take_along_axis(rows, best, axis=1), np.take_along_axis(similarity, best, axis=1))
