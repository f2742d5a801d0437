"""Each example's loss, from its outputs and its target: a class, or in regression a value for each output.

They work on the transposed outputs, so that examples lie along the last axis, where the processor's vectors do.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxface.interfaces.task import OFF, ON

Outputs = Float[Array, "example output"]
Targets = Int[Array, " example"] | Float[Array, "example output"]
Losses = Float[Array, " example"]


def mse(outputs: Outputs, targets: Targets) -> Losses:
    """The mean over outputs of (target − output)², with no ½. For classes the targets are 0.9 and 0.1."""
    wanted = targets.T if targets.ndim == 2 else jnp.where(_truth(outputs, targets), ON, OFF)
    return jnp.square(wanted - outputs.T).mean(axis=0)


def mae(outputs: Outputs, targets: Targets) -> Losses:
    """For regression: the mean over outputs of |target − output|."""
    return jnp.abs(targets.T - outputs.T).mean(axis=0)


def cross_entropy(outputs: Outputs, targets: Targets) -> Losses:
    return jax.nn.logsumexp(outputs.T, axis=0) - _true_score(outputs, targets)


def hinge(outputs: Outputs, targets: Targets) -> Losses:
    """max(0, 1 + best wrong score − true score)."""
    return _shortfall(outputs, targets, margin=1.0)


def perceptron(outputs: Outputs, targets: Targets) -> Losses:
    """max(0, best wrong score − true score)."""
    return _shortfall(outputs, targets, margin=0.0)


def _shortfall(outputs: Outputs, targets: Targets, margin: float) -> Losses:
    """A tie counts as a mistake, so zero weights can learn."""
    best_wrong = jnp.where(_truth(outputs, targets), -jnp.inf, outputs.T).max(axis=0)
    shortfall = margin + best_wrong - _true_score(outputs, targets)
    return jnp.where(shortfall < 0, 0, shortfall)


def _truth(outputs: Outputs, targets: Targets) -> Bool[Array, "output example"]:
    return jnp.arange(outputs.shape[1], dtype=targets.dtype)[:, None] == targets[None]


def _true_score(outputs: Outputs, targets: Targets) -> Losses:
    return jnp.where(_truth(outputs, targets), outputs.T, 0).sum(axis=0)
