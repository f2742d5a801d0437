"""A first layer in Gram form, for data with fewer images than features.

An optimiser that is linear in its gradients keeps the layer at W = c·W₀ + A·X, where X holds the
training rows with a column of ones for the bias. With K = X·Xᵀ the pre-activations are c·Z₀ + A·K, and the
gradient δ·X of W is just δ in terms of A. An epoch then takes one N × N product in place of two N × D ones.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from jaxface.models.layers import Dense


class GramInputs(NamedTuple):
    """`initial` is Z₀, the pre-activations under the initial weights, or None where those are zero."""

    kernel: Float[Array, "train sample"]
    initial: Float[Array, "out sample"] | None


class GramLayer(NamedTuple):
    """`share` is c: it gets no gradient, and only weight decay shrinks it."""

    coefficients: Float[Array, "out train"]
    share: Scalar

    def __call__(self, x: GramInputs) -> Float[Array, "out sample"]:
        learnt = _product(self.coefficients, x.kernel)
        return learnt if x.initial is None else learnt + jax.lax.stop_gradient(self.share) * x.initial

    def to_dense(self, initial: Dense, train: Float[Array, "train in"]) -> Dense:
        weights = self.share * initial.weights + self.coefficients @ train
        return Dense(weights, self.share * initial.bias + self.coefficients.sum(axis=1))

    def squared_norm(self, kernel: Float[Array, "train train"]) -> Scalar:
        """‖A·X‖², which for a gradient is that of the weights and biases that it stands for."""
        return jnp.vdot(self.coefficients @ kernel, self.coefficients).clip(min=0)


def gram_matrix(train: Float[Array, "train in"], rows: Float[Array, "sample in"]) -> Float[Array, "train sample"]:
    return jnp.matmul(train, rows.T, precision="highest") + 1


_product = jax.custom_vjp(lambda coefficients, kernel: coefficients @ kernel)
_product.defvjp(lambda coefficients, kernel: (coefficients @ kernel, None), lambda _, error: (error, None))
