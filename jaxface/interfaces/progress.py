"""What training writes and results read: why a run ended, and the epochs at which curves are sampled."""

from enum import IntEnum

import numpy as np

from jaxface.interfaces.keys import MAX_EPOCHS

PARTS = ("train", "validation", "test")
# Six marks to a factor of ten. They never change, so curves of any two runs line up.
_DECADE = (10, 15, 20, 30, 50, 70)
MARKS = np.array([0, 1, 2, 5, *(m * 10**power for power in range(6) for m in _DECADE), MAX_EPOCHS], np.int32)


class Status(IntEnum):
    RUNNING = 0
    EPOCHS = 1
    GOAL = 2
    MIN_GRAD = 3
    VALIDATION = 4
    DIVERGED = 5
    FITTED = 6


def marks_for(epochs: int) -> int:
    """How many marks it takes to cover a run of this length."""
    return int(np.searchsorted(MARKS, epochs)) + 1
