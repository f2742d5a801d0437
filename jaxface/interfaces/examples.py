"""The data of one fold, as transforms and estimators get it."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")


class Examples(NamedTuple):
    """Inputs and targets, a row for each example.

    Attributes:
        weights: for a model that JAX compiles, 1 for each real row and 0 for padding.
        people: for a transform, a number that the rows of one person share.
    """

    x: Any
    y: Any
    weights: Any = None
    people: np.ndarray | None = None

    def padded(self, size: int) -> "Examples":
        """With so many rows, and their weights. Padding repeats a real row, so that a loss stays finite on it."""
        is_real = np.arange(size) < len(self.x)
        rows = slice(None) if is_real.all() else np.arange(size) * is_real
        return Examples(self.x[rows], self.y[rows], is_real.astype(np.float32))


class Parts(NamedTuple):
    """Something for each part of a fold, or None where it has no such part.

    `original` is `train` without its augmented copies, if it has any.
    """

    train: Any = None
    validation: Any = None
    test: Any = None
    original: Any = None

    def map(self, function: Callable[..., Any], *others: "Parts") -> "Parts":
        rows = zip(self, *others, strict=True)
        return Parts(*(None if mine is None else function(mine, *rest) for mine, *rest in rows))

    @property
    def reported(self) -> Any:
        """The rows that a training score is of."""
        return self.train if self.original is None else self.original


class Memo:
    """Remembers the last result under each name, so that neighbouring jobs share work and memory stays bounded."""

    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[Hashable, Any]] = {}
        self._lock = threading.RLock()

    def get(self, name: Hashable, key: Hashable, compute: Callable[[], T]) -> T:
        """A thread that asks while another computes waits for that."""
        with self._lock:
            if name not in self._last or self._last[name][0] != key:
                self._last.pop(name, None)  # frees the old result before the new one is made
                self._last[name] = key, compute()
            return self._last[name][1]

    def __reduce__(self) -> tuple:
        return Memo, ()


class FoldData(NamedTuple):
    """One fold after some preprocessing.

    Attributes:
        parts: `Examples`, or for a user's own loss any pytree of arrays.
        states: what each transform learnt.
        memo: for work that depends on these rows alone, such as a Gram matrix.
    """

    parts: Parts
    states: tuple[dict[str, np.ndarray], ...]
    memo: Memo
