"""What the loop needs from a model, and the data that it passes in."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, Scalar

# One run's numbers, by name. The loop reads `seed`, `epochs` and the stopping rules'.
# `goal` and `min_grad` can cost extra work, so they are present only if some run of the batch sets them.
Knobs = dict[str, Any]


class Rows(NamedTuple):
    """Examples, padded to a shape that folds share. Padding has weight 0."""

    arrays: PyTree
    weights: Float[Array | np.ndarray, " sample"]
    constants: PyTree = None


class Parts(NamedTuple):
    """Something for each part of a fold. `original` is `train` without its augmented copies."""

    train: Any = None
    validation: Any = None
    test: Any = None
    original: Any = None

    def map(self, function: Callable[..., Any], *others: "Parts") -> "Parts":
        return Parts(
            *(None if mine is None else function(mine, *rest) for mine, *rest in zip(self, *others, strict=True))
        )

    @property
    def reported(self) -> Any:
        return self.train if self.original is None else self.original


class Learner(Protocol):
    """Pure functions for one network. It is hashable, and equal learners share compiled code."""

    def __hash__(self) -> int: ...

    @property
    def batch_size(self) -> int | None:
        """Examples for each update, or None for all of them."""

    def init(self, key: PRNGKeyArray, knobs: Knobs, data: Parts) -> tuple[PyTree, Parts]:
        """The parameters, and any constants of this run, which come back in each part's `Rows`."""

    def loss(self, params: PyTree, knobs: Knobs, rows: Rows, key: PRNGKeyArray) -> Scalar: ...

    def optimizer(self, knobs: Knobs) -> optax.GradientTransformationExtraArgs: ...

    def grad_norm(self, grads: PyTree, rows: Rows) -> Scalar: ...

    def assess(self, params: PyTree, knobs: Knobs, data: Parts) -> dict[str, Array]:
        """Whatever the results need from the trained parameters."""
