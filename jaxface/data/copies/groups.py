"""Which images are one photograph, and which are blank."""

from collections.abc import Iterable

import numpy as np

from jaxface.data.copies import likeness
from jaxface.data.copies.neighbors import find_close_pairs

# Copies correlate above this. Different people in CMU, Pointing'04 and the demo stay below 0.97.
LEAST_CORRELATION = 0.98
# Grey levels that noise alone can span in a blurred thumbnail.
MOST_BLANK_CONTRAST = 8


def find_copies(views: Iterable[np.ndarray], thumbnails: np.ndarray | None = None) -> np.ndarray:
    """For each image, the lowest row that it is linked to: itself, if there is none.

    Args:
        views: arrays with a row for each image. Rows that are identical in any of them are linked.
        thumbnails: uint8 (image, 32, 32). Rows that show one photograph, saved again or resized, are linked too.

    Example:
        >>> find_copies([np.array([[1, 2], [3, 4], [1, 2]])])
        array([0, 1, 0])
    """
    count = 0
    pairs = [np.empty((0, 2), int)]
    for pixels in views:
        count = len(pixels)
        rows = np.arange(count)
        pairs.append(_pair_up(rows, _first_identical(pixels, rows)))
    if thumbnails is not None:
        count = len(thumbnails)
        pairs.append(_same_photographs(thumbnails))
    return _lowest_linked(count, np.concatenate(pairs))


def find_blanks(thumbnails: np.ndarray) -> np.ndarray:
    """Whether each thumbnail is of one tone throughout, but for noise."""
    return likeness.contrasts(thumbnails) <= MOST_BLANK_CONTRAST


def connect(count: int, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """For each of `count` items, the lowest item that the pairs link it to."""
    return _lowest_linked(count, np.array(list(pairs), int).reshape(-1, 2))


def _same_photographs(thumbnails: np.ndarray) -> np.ndarray:
    """(pair, 2): enough pairs of rows to link all those that show one photograph."""
    rows = np.flatnonzero(~find_blanks(thumbnails))
    first = _first_identical(thumbnails, rows)
    distinct = rows[first == rows]
    candidates = distinct[find_close_pairs(likeness.signatures(thumbnails, distinct), LEAST_CORRELATION)]
    matches = candidates[likeness.match_everywhere(thumbnails, candidates)]
    return np.concatenate([_pair_up(rows, first), matches])


def _first_identical(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the first of them with the same bytes. Only 64-bit hashes are held in memory."""
    first_with_hash: dict[int, int] = {}
    return np.array([first_with_hash.setdefault(hash(array[row].tobytes()), row) for row in rows.tolist()], int)


def _pair_up(rows: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """(pair, 2) for the rows whose partner is another row."""
    return np.stack([partners, rows], axis=1)[partners != rows]


def _lowest_linked(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest item in its connected component. `pairs` is (pair, 2)."""
    if not len(pairs):
        return np.arange(count)
    # SciPy is slow to import, and most sets have nothing to join.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    _, components = connected_components(links, directed=False)
    _, lowest = np.unique(components, return_index=True)
    return lowest[components]
