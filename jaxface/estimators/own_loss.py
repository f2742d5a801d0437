"""A user's `loss(params, batch)` on any pytree, as an objective."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray, PyTree, Scalar

from jaxface.base.errors import InputError
from jaxface.interfaces.keys import name_of, parameters
from jaxface.training.objective import Objective, build_optimizer, call_users

_DROPOUT = re.compile(r"dropout|drop_?(rate|prob|p)$|p_?drop")


@dataclass(frozen=True, kw_only=True)
class OwnLoss(Objective):
    """Each function gets those of `keys` that it names. `predict(params, x)` is for batches `(x, labels)`."""

    init_params: Callable
    batch_loss: Callable
    factory: Callable
    metrics: tuple[tuple[str, Callable], ...] = ()
    predict: Callable | None = None
    classes: int = 0
    reports_losses: ClassVar[bool] = True

    def sample_batch(self, shape: PyTree, rows: int) -> PyTree:
        """A loss may count on the size of its batches, so it is traced with the real one."""
        return jax.tree.map(lambda leaf: leaf.update(shape=(min(rows, leaf.shape[0]), *leaf.shape[1:])), shape)

    def init(self, key: PRNGKeyArray, train: PyTree) -> tuple[PyTree, None]:
        return call_users("the function", self.init_params, key, **self.keys), None

    def loss(self, params: PyTree, batch: PyTree, state: None, key: PRNGKeyArray) -> tuple[Scalar, None]:
        loss = call_users("the loss", self.batch_loss, params, batch, **self.keys, key=key, training=True)
        return _scalar(loss, "the loss", self.batch_loss), None

    def measure(self, params: PyTree, batch: PyTree, state: None, key: PRNGKeyArray) -> dict[str, Scalar]:
        measured = {"loss": _scalar(self._test(self.batch_loss, params, batch, key), "the loss", self.batch_loss)}
        for name, metric in self.metrics:
            measured[name] = _scalar(self._test(metric, params, batch, key), f"the metric {name!r},", metric)
        return measured

    def scores(self, params: PyTree, batch: PyTree, state: None, key: PRNGKeyArray) -> Array | None:
        if self.predict is None:
            return None
        x, labels = batch
        scores = self._test(self.predict, params, x, key)
        shape = getattr(scores, "shape", None)
        if self.classes == 2 and shape in ((len(labels),), (len(labels), 1)):
            return scores.reshape(-1, 1)
        if shape != (len(labels), self.classes):
            raise InputError(
                f"the function {name_of(self.predict)} returned shape {shape} for {len(labels)} examples, but it "
                f"should return a score for each class, here ({len(labels)}, {self.classes})."
            )
        return scores

    def optimizer(self) -> optax.GradientTransformationExtraArgs:
        return build_optimizer(self.factory, self.keys)

    @property
    def make_optimizer(self) -> Callable:
        return self.factory

    @property
    def functions(self) -> Iterable[Any]:
        return self.init_params, self.batch_loss, self.factory, self.predict, *(metric for _, metric in self.metrics)

    def _test(self, function: Callable, params: PyTree, rows: PyTree, key: PRNGKeyArray) -> Any:
        """Call a function with dropout off, in whichever way it offers."""
        named = parameters(function, skip=2)
        offered = {**self.keys, "key": key, "training": False}
        if "key" in named and "training" not in named:
            offered |= {name: 0.0 for name in named if _DROPOUT.search(name)}
            if named["key"].default is None:
                offered["key"] = None
        return call_users("the function", function, params, rows, **offered)


def _scalar(value: Any, role: str, function: Callable) -> Scalar:
    if not isinstance(value, jax.Array | int | float) or jnp.ndim(value) != 0:
        found = f"shape {value.shape}" if hasattr(value, "shape") else f"a {type(value).__name__}"
        raise InputError(
            f"{role} {name_of(function)} returned {found}, but it should return one number; take the mean."
        )
    return jnp.asarray(value, jnp.result_type(value, 0.0))
