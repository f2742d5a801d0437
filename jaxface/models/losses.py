"""Each loss of each sample, from outputs of shape (class, sample) and a mask of the true classes."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxface.vocabulary import OFF, ON

Outputs = Float[Array, "class sample"]
Truth = Bool[Array, "class sample"]
Losses = Float[Array, " sample"]


def mse(outputs: Outputs, truth: Truth) -> Losses:
    """The mean over outputs of (target − output)², with no ½."""
    return jnp.square(jnp.where(truth, ON, OFF) - outputs).mean(axis=0)


def cross_entropy(outputs: Outputs, truth: Truth) -> Losses:
    return jax.nn.logsumexp(outputs, axis=0) - _true(outputs, truth)


def hinge(outputs: Outputs, truth: Truth, margin: float = 1.0) -> Losses:
    """max(0, margin + best wrong score − true score). A tie counts as a mistake, so zero weights can learn."""
    shortfall = margin + jnp.where(truth, -jnp.inf, outputs).max(axis=0) - _true(outputs, truth)
    return jnp.where(shortfall < 0, 0, shortfall)


def perceptron(outputs: Outputs, truth: Truth) -> Losses:
    return hinge(outputs, truth, margin=0.0)


def _true(outputs: Outputs, truth: Truth) -> Losses:
    return jnp.where(truth, outputs, 0).sum(axis=0)


LOSSES: dict[str, Callable[[Outputs, Truth], Losses]] = {
    "mse": mse,
    "cross-entropy": cross_entropy,
    "hinge": hinge,
    "perceptron": perceptron,
}
