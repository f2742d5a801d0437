"""The multilayer perceptron."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxface.models.layers import ACTIVATIONS, Dense, init_dense
from jaxface.spec.schema import Model

# Whether the outputs are logistic under `mse`.
SQUASHES = True


def init(
    key: PRNGKeyArray, spec: Model, shape: tuple[int, ...], classes: int, width: Scalar | None = None
) -> list[Dense]:
    """The layers for inputs of `shape`. With `width`, only so many units of a lone hidden layer are real."""
    sizes = [shape[0], *(spec.hidden or ()), classes]
    fans: list[Any] = sizes if width is None else [shape[0], width, classes]
    return [
        init_dense(layer_key, spec.init, (sizes[i + 1], sizes[i]), (fans[i + 1], fans[i]), i == 0, i == len(sizes) - 2)
        for i, layer_key in enumerate(jax.random.split(key, len(sizes) - 1))
    ]


def apply(layers: Sequence[Any], spec: Model, x: Any, width: Scalar | None = None) -> Float[Array, "class sample"]:
    """Raw scores for `x`: a column for each sample, or whatever else the first layer takes."""
    for layer in layers[:-1]:
        x = ACTIVATIONS[spec.activation](layer(x))
        if width is not None:
            x = jnp.where(jnp.arange(len(x))[:, None] < width, x, 0)
    return layers[-1](x)


def products(spec: Model, shape: tuple[int, ...], classes: int) -> list[tuple[int, int, int]]:
    """For each layer: its outputs, its inputs, and at how many positions of a sample it is applied."""
    sizes = [shape[0], *(spec.hidden or ()), classes]
    return [(out, fan_in, 1) for fan_in, out in itertools.pairwise(sizes)]
