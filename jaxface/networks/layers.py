"""Dense layers, their initialisations and the activations."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"logistic": jax.nn.sigmoid, "tanh": jnp.tanh, "relu": jax.nn.relu}
Activation = Literal["logistic", "tanh", "relu"]
Scheme = Literal["zero-hidden", "uniform", "zeros", "nguyen-widrow", "glorot"]
# For each activation: how far from 0 its input still matters, and the range of its output.
ACTIVE_RANGES = {"logistic": 4.0, "tanh": 2.0, "relu": 2.0}
OUTPUT_RANGES = {"logistic": (0.0, 1.0), "tanh": (-1.0, 1.0), "relu": (0.0, 2.0)}
_OVERLAP = 0.7
NARROW = 16


class Dense(NamedTuple):
    weights: Float[Array, "out in"]
    bias: Float[Array, " out"]

    def __call__(self, x: Float[Array, "in sample"]) -> Float[Array, "out sample"]:
        return multiply(self.weights, x) + self.bias[:, None]


def multiply(weights: Float[Array, "out in"], x: Float[Array, "in sample"]) -> Float[Array, "out sample"]:
    return _narrow_product(weights, x) if max(weights.shape) <= NARROW else weights @ x


def init_dense(
    key: PRNGKeyArray,
    scheme: str,
    shape: tuple[int, int],
    fans: tuple[Scalar | int, Scalar | int],
    first: bool,
    last: bool,
    active_range: float = 4.0,
    input_range: Float[Array, "2 #in"] | None = None,
) -> Dense:
    """A layer of `shape` (out, in), of which only the leading `fans` (out, in) are real and the rest zero.

    Nguyen and Widrow's scheme spreads the units' active regions, ±`active_range`, over the inputs' lowest and
    highest values, which are ±1 unless given.
    """
    (rows, columns), (fan_out, fan_in) = shape, map(jnp.float32, fans)
    if scheme == "zeros" or (first and scheme == "zero-hidden"):
        return Dense(jnp.zeros(shape, jnp.float32), jnp.zeros(rows, jnp.float32))

    # Hidden units come first in the draw, so that padding them leaves the real ones' numbers alone.
    nguyen_widrow = scheme == "nguyen-widrow" and (first or not last)
    size = (1 + columns, rows) if last else (rows, 1 + columns)
    draw = (
        jax.random.normal(key, size, jnp.float32)
        if nguyen_widrow
        else jax.random.uniform(key, size, jnp.float32, -1, 1)
    )
    draw = draw.T if last else draw
    weights, bias = draw[:, 1:], draw[:, 0]
    unit, source = jnp.arange(rows, dtype=jnp.float32), jnp.arange(columns, dtype=jnp.float32)
    if scheme == "glorot":
        weights, bias = weights * jnp.sqrt(6 / (fan_in + fan_out)), jnp.zeros_like(bias)
    elif nguyen_widrow:
        length = _OVERLAP * active_range * fan_out ** (1 / fan_in)
        weights *= length / jnp.linalg.norm(weights, axis=1, keepdims=True)
        bias = length * (2 * unit - (fan_out - 1)) / jnp.maximum(fan_out - 1, 1) * jnp.sign(weights[:, 0])
        if input_range is not None:
            low, high = input_range
            weights *= jnp.where(high > low, 2 / (high - low), 1)[None]
            bias -= (weights * (low + high)[None] / 2).sum(axis=1)
    real = (unit < fan_out)[:, None] & (source < fan_in)[None]
    return Dense(jnp.where(real, weights, 0), jnp.where(unit < fan_out, bias, 0))


def _summed(weights: Array, x: Array) -> Array:
    return sum(weights[:, i, None] * x[None, i] for i in range(len(x)))  # type: ignore[return-value]


# Under `vmap` a narrow product becomes many tiny matrix products. Written as a sum, it fuses with its neighbours.
_narrow_product = jax.custom_vjp(_summed)
_narrow_product.defvjp(
    lambda weights, x: (_summed(weights, x), (weights, x)),
    lambda saved, error: ((saved[1] @ error.T).T, _summed(saved[0].T, error)),
)
