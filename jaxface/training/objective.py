"""What the loop trains: pure functions of one run, and the ways in which they can be evaluated."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray, PyTree, Scalar

from jaxface.base.errors import InputError
from jaxface.interfaces.content import is_fixed
from jaxface.interfaces.examples import Parts
from jaxface.interfaces.keys import Keys, call_named, name_of
from jaxface.interfaces.task import Task


@dataclass(frozen=True, kw_only=True)
class Objective:
    """A model, its loss and its optimiser, with a value for each of their keys.

    A `batch` is any pytree of arrays with a row for each example. `state` is whatever the model carries besides
    its parameters, such as batch statistics.

    Attributes:
        keys: the hyperparameters. Those that are floats may be traced, so that one program serves many values.
        weighs_rows: whether a batch is `Examples` whose weights the loss heeds, so that it can be padded.
        reports_losses: whether what `measure` gives for the final parameters belongs in the results.
    """

    keys: Keys
    weighs_rows: ClassVar[bool] = False
    reports_losses: ClassVar[bool] = False

    def init(self, key: PRNGKeyArray, train: PyTree) -> tuple[PyTree, PyTree]:
        """The parameters and the state, for a batch of all the training rows."""
        raise NotImplementedError

    def loss(self, params: PyTree, batch: PyTree, state: PyTree, key: PRNGKeyArray) -> tuple[Scalar, PyTree]:
        """The mean loss of an update, and the next state."""
        raise NotImplementedError

    def measure(self, params: PyTree, batch: PyTree, state: PyTree, key: PRNGKeyArray) -> dict[str, Scalar]:
        """The `loss` with dropout off, and any metrics."""
        raise NotImplementedError

    def scores(self, params: PyTree, batch: PyTree, state: PyTree, key: PRNGKeyArray) -> Array | None:
        """(example, output), if the model predicts."""
        raise NotImplementedError

    def evaluate(self, params: PyTree, batch: PyTree, state: PyTree, key: PRNGKeyArray) -> tuple[dict, Array | None]:
        """What `measure` and `scores` give."""
        return self.measure(params, batch, state, key), self.scores(params, batch, state, key)

    def optimizer(self) -> optax.GradientTransformationExtraArgs:
        raise NotImplementedError

    @property
    def make_optimizer(self) -> Callable:
        raise NotImplementedError

    @property
    def functions(self) -> Iterable[Any]:
        """All that it calls."""
        raise NotImplementedError

    def on(self, shape: Any, task: Task | None) -> Self:
        """The objective for inputs of some shape."""
        return self

    def in_chunks(self, rows: int | None) -> Self:
        """The objective, with its network called on so many rows at a time."""
        return self

    def sample_batch(self, shape: Any, rows: int) -> PyTree:
        """The shapes and types of a batch to trace with. It need not have `rows` rows."""
        raise NotImplementedError

    def with_keys(self, values: Mapping[str, Any]) -> Self:
        return replace(self, keys=self.keys | values)

    def without_keys(self, names: Iterable[str]) -> Self:
        return replace(self, keys=self.keys.without(names))

    @property
    def is_fixed(self) -> bool:
        """Whether it calls none of the user's code."""
        return all(map(is_fixed, [*self.functions, *filter(callable, self.keys.values())]))


class Rows(NamedTuple):
    """One part of a fold on the devices.

    Attributes:
        batch: the examples. The first `real` are real, and any others are padding.
        kernel, initial, picked: what the Gram form needs besides.
    """

    batch: PyTree
    real: Scalar | np.int32
    kernel: Array | None = None
    initial: Array | None = None
    picked: Array | None = None


@dataclass(frozen=True)
class DirectForm:
    """Evaluate an objective as it is written. `GramForm` has the same methods.

    Attributes:
        transposed: the position of a (feature, unit) matrix among the parameters' leaves. It is kept with a row for
            each unit, which makes a CPU's products with it much quicker.
    """

    transposed: int | None = None
    name: ClassVar[str] = "direct"

    def place(self, data: Parts) -> Parts:
        """The fold's `Rows` as this form needs them."""
        return data

    def enter(self, params: PyTree, data: Parts) -> tuple[PyTree, Parts]:
        """Initial parameters in this form, and each part's `Rows.initial`."""
        return self._turn(params), Parts()

    def leave(self, params: PyTree, initial_params: PyTree, train: PyTree) -> PyTree:
        """The ordinary parameters that trained ones stand for."""
        return self._turn(params)

    def call(self, function: Callable, params: PyTree, rows: Rows, *others: Any) -> Any:
        return function(self._turn(params), rows.batch, *others)

    def take(self, rows: Rows, index: Array) -> Rows:
        return rows._replace(batch=jax.tree.map(lambda array: gather(array, index), rows.batch))

    def grad_norm(self, grads: PyTree, rows: Rows) -> Scalar:
        return optax.tree.norm(grads)

    def _turn(self, params: PyTree) -> PyTree:
        leaves, structure = jax.tree.flatten(params)
        if self.transposed is not None:
            leaves[self.transposed] = leaves[self.transposed].T
        return jax.tree.unflatten(structure, leaves)


def gather(array: Array, index: Array) -> Array:
    return array.at[index].get(mode="promise_in_bounds")


def call_users(role: str, function: Callable, /, *arguments: Any, **offered: Any) -> Any:
    """`call_named`, with a failure worded so that it names the function."""
    try:
        return call_named(function, *arguments, **offered)
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{role} {name_of(function)} failed: {type(error).__name__}: {cause}") from error


def check_factory(optimizer: Any) -> None:
    if isinstance(optimizer, optax.GradientTransformation):
        raise InputError(
            "the optimizer is one that optax has built already, as optax.adam(0.1) is, so its numbers cannot be swept. "
            "Pass the function, optax.adam, and give learning_rate as a key."
        )


def build_optimizer(factory: Callable, keys: Mapping[str, Any]) -> optax.GradientTransformationExtraArgs:
    transform = call_users("the optimizer", factory, **keys)
    if not isinstance(transform, optax.GradientTransformation):
        raise InputError(
            f"the optimizer {name_of(factory)} returned a {type(transform).__name__}, "
            "but it should return an optax transform, as optax.adam(learning_rate) does."
        )
    return optax.with_extra_args_support(transform)
