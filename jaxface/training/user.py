"""A user's own functions as a `Learner`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray, PyTree, Scalar

from jaxface.training.learner import Knobs, Parts, Rows


def accepts(function: Callable, name: str) -> bool:
    return name in inspect.signature(function).parameters


@dataclass(frozen=True)
class UserModel:
    """`static` holds the grid's values that shape the program; knobs called `grid.<name>` hold the others."""

    init_fn: Callable
    loss_fn: Callable
    optimizer_fn: Callable
    metrics: tuple[tuple[str, Callable], ...]
    predict_fn: Callable | None
    static: tuple[tuple[str, Any], ...]
    batch_size: int | None

    def init(self, key: PRNGKeyArray, knobs: Knobs, data: Parts) -> tuple[PyTree, Parts]:
        return self._call(self.init_fn, knobs, key), Parts()

    def loss(self, params: PyTree, knobs: Knobs, rows: Rows, key: PRNGKeyArray) -> Scalar:
        return self._call(self.loss_fn, knobs, params, rows.arrays, key=key)

    def optimizer(self, knobs: Knobs) -> optax.GradientTransformationExtraArgs:
        return optax.with_extra_args_support(self._call(self.optimizer_fn, knobs))

    def grad_norm(self, grads: PyTree, rows: Rows) -> Scalar:
        return optax.tree.norm(grads)

    def assess(self, params: PyTree, knobs: Knobs, data: Parts) -> dict[str, Array]:
        key = jax.random.key(knobs["seed"])
        account = {
            f"{part}_{name}": self._call(function, knobs, params, rows.arrays, key=key)
            for part, rows in (("train", data.train), ("test", data.test))
            for name, function in (("loss", self.loss_fn), *self.metrics)
            if rows is not None
        }
        if self.predict_fn:
            train, account["scores"] = (
                self._call(self.predict_fn, knobs, params, rows.arrays[0]) for rows in (data.train, data.test)
            )
            account["train_accuracy"] = jnp.mean(train.argmax(axis=1) == data.train.arrays[1])
        return account

    def _call(self, function: Callable, knobs: Knobs, *args: Any, **extra: Any) -> Any:
        offered = (
            dict(self.static) | {name[5:]: value for name, value in knobs.items() if name.startswith("grid.")} | extra
        )
        return function(*args, **{name: value for name, value in offered.items() if accepts(function, name)})
