"""Medians by regression: fit whether a value exceeds each of some levels, and see where that chance falls to ½.

This is Frank and Hall's ordinal regression (2001). The median has the least absolute error, and where labels take
only a few values, such as angles in steps of 15°, it is one of them.
"""

import numpy as np
from jaxtyping import Float

MOST_LEVELS = 64
Levels = Float[np.ndarray, "column level"]


def find_levels(values: Float[np.ndarray, "example column"]) -> Levels:
    """Each column's distinct values in order, or if they are many, some at equal steps of rank.

    A column with fewer levels than another repeats its highest.
    """
    columns = []
    for column in values.T:
        levels = np.unique(column)
        if len(levels) > MOST_LEVELS:
            levels = np.unique(np.quantile(column, np.linspace(0, 1, MOST_LEVELS), method="nearest"))
        columns.append(levels)
    count = max(2, *map(len, columns))
    return np.stack([np.pad(levels, (0, count - len(levels)), "edge") for levels in columns])


def exceeds(values: Float[np.ndarray, "example column"], levels: Levels) -> Float[np.ndarray, "example threshold"]:
    """1 where a value is above the midpoint of two neighbouring levels of its column, and otherwise 0."""
    midpoints = (levels[:, :-1] + levels[:, 1:]) / 2
    return (values[:, :, None] > midpoints).reshape(len(values), -1).astype(np.float64)


def medians(chances: Float[np.ndarray, "example threshold"], levels: Levels) -> Float[np.ndarray, "example column"]:
    """The level after as many midpoints as are more likely exceeded than not. Counting needs no order among them."""
    passed = (chances.reshape(len(chances), len(levels), -1) > 0.5).sum(axis=2)
    return levels[np.arange(len(levels)), passed]
