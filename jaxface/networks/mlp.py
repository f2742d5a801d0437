"""The multilayer perceptron, and the linear model that is one with no hidden layer."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxface.interfaces.keys import Sizes, as_tuple
from jaxface.networks.layers import ACTIVATIONS, ACTIVE_RANGES, OUTPUT_RANGES, Activation, Dense, Scheme, init_dense
from jaxface.networks.network import Network


def init(
    key: PRNGKeyArray,
    shape: tuple[int, ...],
    outputs: int,
    hidden: Sizes = (5,),
    init: Scheme = "zero-hidden",
    activation: Activation = "logistic",
    input_range: Float[Array, "2 feature"] | None = None,
    active_units: Scalar | None = None,
) -> list[Dense]:
    """The layers of an MLP.

    Args:
        key: for the initial weights.
        shape: the shape of one input, as `(features,)`.
        outputs: how many scores it gives.
        hidden: the width of each hidden layer, or of the only one.
        init: how the weights are drawn, as for the key `model.init`.
        activation, input_range: what `nguyen-widrow` is scaled to. The range is each input's lowest and highest
            value, or ±1.
        active_units: how many units of a lone hidden layer are real. The rest are padding.

    Returns:
        A list of layers. Each has `weights`, which is (outputs, inputs), and a `bias`.

    Example:
        >>> layers = jaxface.mlp.init(jax.random.key(0), (240,), 4, hidden=8, init="glorot")
        >>> [layer.weights.shape for layer in layers]
        [(8, 240), (4, 8)]
    """
    sizes = [shape[0], *as_tuple(hidden), outputs]
    fans: list[Any] = sizes if active_units is None else [shape[0], active_units, outputs]
    layers = []
    for i, layer_key in enumerate(jax.random.split(key, len(sizes) - 1)):
        is_last = i == len(sizes) - 2
        size = sizes[i + 1], sizes[i]
        real_size = fans[i + 1], fans[i]
        layers.append(
            init_dense(layer_key, init, size, real_size, i == 0, is_last, ACTIVE_RANGES[activation], input_range)
        )
        input_range = jnp.float32(OUTPUT_RANGES[activation])[:, None]
    return layers


def apply(
    layers: Sequence[Dense],
    x: Float[Array, "example feature"],
    activation: Activation = "logistic",
    active_units: Scalar | None = None,
) -> Float[Array, "example output"]:
    """The scores of an MLP for a batch.

    Args:
        layers: what `init` returned.
        x: the inputs, as (example, feature).
        activation: that of the hidden units: `logistic`, `tanh` or `relu`.
        active_units: as for `init`.

    Returns:
        Raw scores, as (example, output). No activation follows the last layer.

    Example:
        >>> layers = jaxface.mlp.init(jax.random.key(0), (240,), 4, hidden=8, init="glorot")
        >>> jaxface.mlp.apply(layers, jnp.ones((10, 240))).shape
        (10, 4)
    """
    # Inside, examples lie along the last axis, where the processor's vectors do.
    first, *others = layers
    values = first.weights @ x.T + first.bias[:, None]
    for layer in others:
        values = ACTIVATIONS[activation](values)
        if active_units is not None:
            values = jnp.where(jnp.arange(len(values))[:, None] < active_units, values, 0)
        values = layer(values)
    return values.T


def _init_linear(
    key: PRNGKeyArray, shape: tuple[int, ...], outputs: int, init: Scheme = "glorot", input_range: Array | None = None
) -> list[Dense]:
    (layer_key,) = jax.random.split(key, 1)
    size = (outputs, shape[0])
    return [init_dense(layer_key, init, size, size, first=True, last=True, input_range=input_range)]


def _apply_linear(layers: Sequence[Dense], x: Float[Array, "example feature"]) -> Float[Array, "example output"]:
    return apply(layers, x)


mlp = Network(init, apply, name="mlp", logistic_under_mse=True, padded_key="hidden")
"""The multilayer perceptron, as a `Network`. It is what `model.kind = "mlp"` means.

Its two functions are pure, so they work in your own `jit`, `vmap` and `grad`. Sizes and names must be static.

Attributes:
    init: the function that draws the layers.
    apply: the function that scores a batch with them.

Example:
    >>> layers = jaxface.mlp.init(jax.random.key(0), (240,), 4, hidden=8, init="glorot")
    >>> def loss(layers, x):
    ...     return jnp.mean(jaxface.mlp.apply(layers, x) ** 2)
    >>> grads = jax.jit(jax.grad(loss))(layers, jnp.ones((10, 240)))
    >>> grads[0].weights.shape
    (8, 240)
"""

linear = Network(_init_linear, _apply_linear, name="linear")
