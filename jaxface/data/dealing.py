"""Dealing groups of images, usually people, into parts whose classes are as even as they can be."""

import numpy as np

# With more groups than this, dealing in class order is even enough, and trying every swap is slow.
_MOST_TO_SWAP = 400
# Differences past this many decimals are rounding errors, which must not decide a split.
_DECIMALS = 9


def deal(groups: np.ndarray, labels: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The part of each image. Parts get groups in proportion to `shares`, and at least one each."""
    _, group = np.unique(groups, return_inverse=True)
    group_count = int(group.max()) + 1
    sizes = _part_sizes(shares, group_count)

    # Each part's turns are spread evenly along the line of groups.
    turns = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    parts = np.repeat(np.arange(len(sizes)), sizes)[np.argsort(turns, kind="stable")]
    line = rng.permutation(group_count)
    if group_count > _MOST_TO_SWAP:
        line = line[np.argsort(_commonest_classes(group, labels)[line], kind="stable")]
    else:
        counts = np.zeros((group_count, labels.max() + 1))
        np.add.at(counts, (group, labels), 1)
        # As in a chi-squared statistic, an image too many or too few matters more in a rare class.
        weighted = counts[line] / np.sqrt(np.maximum(counts.sum(axis=0), 1))
        _even_out(parts, weighted, sizes / group_count)
    part_of_group = parts[np.argsort(line)]
    return part_of_group[group]


def _part_sizes(shares: np.ndarray, group_count: int) -> np.ndarray:
    """How many groups each part gets. An empty part takes one from the largest."""
    boundaries = np.append(0, np.cumsum(shares)) * group_count
    sizes = np.diff(np.rint(boundaries + 10.0**-_DECIMALS)).astype(int)  # Halves round up.
    for empty in np.flatnonzero(sizes == 0):
        sizes[sizes.argmax()] -= 1
        sizes[empty] = 1
    return sizes


def _commonest_classes(group: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each group's most frequent class, or the first of those that tie.

    Only the pairs that occur are counted, since a table of every group by every class can take gigabytes.
    """
    class_count = int(labels.max()) + 1
    pairs, counts = np.unique(group * class_count + labels, return_counts=True)
    pair_group, pair_class = np.divmod(pairs, class_count)
    commonest_first = np.lexsort((pair_class, -counts, pair_group))
    _, group_starts = np.unique(pair_group[commonest_first], return_index=True)
    return pair_class[commonest_first[group_starts]]


def _even_out(parts: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> None:
    """Swap the best pair of groups until no swap brings the parts' class counts nearer their shares.

    What falls is the sum of squares of each part's excess counts. Swapping groups a and b changes it by twice
    (excess of a's part − excess of b's part) · (counts of b − counts of a) + |counts of b − counts of a|².

    Args:
        parts: each group's part, which is changed in place.
        counts: (group, class).
        shares: each part's share of the groups.
    """
    products = np.einsum("ac,bc->ab", counts, counts)
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    while True:
        excess = -np.outer(shares, counts.sum(axis=0))
        np.add.at(excess, parts, counts)
        pull = np.einsum("pc,bc->pb", excess, counts)[parts]
        pull -= pull.diagonal()[:, None]
        change = np.where(parts[:, None] == parts, 0, pull + pull.T + distances).round(_DECIMALS)
        a, b = np.unravel_index(change.argmin(), change.shape)
        if change[a, b] >= 0:
            return
        parts[[a, b]] = parts[[b, a]]
