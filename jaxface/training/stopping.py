"""When a run ends. The reason is a status code, since lanes of one batch end at different times."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jaxtyping import PyTree, Scalar

from jaxface.interfaces.progress import Status

# A loss that has grown so many times over has diverged, though it may still be finite.
MOST_GROWTH = 1e6


class Limits(NamedTuple):
    """One run's stopping rules. A rule can cost extra work, so it is None unless some run of the batch has it."""

    epochs: Any
    goal: Any = None
    min_grad: Any = None
    early_stopping: Any = None
    max_fail: Any = None


class Best(NamedTuple):
    """The early-stopping state: the lowest validation loss so far, the model that gave it, and the failures since."""

    loss: Scalar
    model: PyTree
    failures: Scalar

    @classmethod
    def begin(cls, model: PyTree) -> "Best":
        return cls(jnp.float32(jnp.inf), model, jnp.int32(0))

    def observe(self, loss: Scalar, model: PyTree) -> "Best":
        loss = jnp.float32(loss)
        failed = self._replace(failures=jnp.where(loss > self.loss, self.failures + 1, self.failures))
        return optax.tree.where(loss < self.loss, Best(loss, model, jnp.int32(0)), failed)


def verdict(limits: Limits, epoch: Scalar, loss: Scalar | None, grad_norm: Scalar | None, best: Best | None) -> Scalar:
    """The first rule that holds, or RUNNING. A rule whose quantity is not measured is passed over."""
    rules = {}
    if loss is not None:
        rules[Status.DIVERGED] = ~jnp.isfinite(loss)
        if limits.goal is not None:
            rules[Status.GOAL] = loss <= limits.goal
    rules[Status.EPOCHS] = epoch >= limits.epochs
    if grad_norm is not None:
        rules[Status.MIN_GRAD] = grad_norm < limits.min_grad
    if best is not None:
        rules[Status.VALIDATION] = limits.early_stopping & (best.failures > limits.max_fail)
    status = jnp.int32(Status.RUNNING)
    for reason, holds in reversed(rules.items()):
        status = jnp.where(holds, jnp.int32(reason), status)
    return status


def has_exploded(first_loss: Scalar, last_loss: Scalar) -> Scalar:
    return last_loss > MOST_GROWTH * jnp.maximum(jnp.abs(first_loss), 1)
