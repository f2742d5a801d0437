"""When a run ends. The reason is a status code, since lanes of one batch end at different times."""

from typing import NamedTuple

import jax.numpy as jnp
import optax
from jaxtyping import PyTree, Scalar

from jaxface.training.learner import Knobs
from jaxface.vocabulary import Status


class Watch(NamedTuple):
    """The lowest validation loss so far, the weights that gave it, and the failures since."""

    loss: Scalar
    params: PyTree
    failures: Scalar

    @classmethod
    def begin(cls, params: PyTree) -> "Watch":
        return cls(jnp.float32(jnp.inf), params, jnp.int32(0))

    def observe(self, loss: Scalar, params: PyTree) -> "Watch":
        failed = self._replace(failures=jnp.where(loss > self.loss, self.failures + 1, self.failures))
        return optax.tree.where(loss < self.loss, Watch(jnp.float32(loss), params, jnp.int32(0)), failed)


def verdict(knobs: Knobs, epoch: Scalar, loss: Scalar | None, grad_norm: Scalar | None, watch: Watch | None) -> Scalar:
    """The first rule that holds, or RUNNING. A rule whose quantity is not measured is passed over."""
    rules = {}
    if loss is not None:
        rules[Status.DIVERGED] = ~jnp.isfinite(loss)
        rules[Status.GOAL] = loss <= knobs.get("goal", -jnp.inf)
    rules[Status.EPOCHS] = epoch >= knobs["epochs"]
    if grad_norm is not None:
        rules[Status.MIN_GRAD] = grad_norm < knobs["min_grad"]
    if watch is not None:
        rules[Status.VALIDATION] = knobs["early_stopping"] & (watch.failures > knobs["max_fail"])
    status = jnp.int32(Status.RUNNING)
    for reason, holds in reversed(rules.items()):
        status = jnp.where(holds, jnp.int32(reason), status)
    return status
