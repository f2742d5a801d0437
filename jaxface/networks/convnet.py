"""A small convolutional network, on pixels or on any descriptor that is a map of the image."""

from collections.abc import Sequence
from typing import Literal

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from jaxface.base.errors import InputError
from jaxface.interfaces.keys import Sizes, as_tuple
from jaxface.networks.convolution import convolve_and_pool
from jaxface.networks.layers import ACTIVATIONS, Activation, Dense, init_dense
from jaxface.networks.network import Network

Head = Literal["flatten", "max"]
_PATCH = 3 * 3


def init(
    key: PRNGKeyArray,
    shape: tuple[int, ...],
    outputs: int,
    channels: Sizes = (16, 32, 64),
    head: Head = "flatten",
    init: Literal["glorot"] = "glorot",
) -> list[Dense]:
    """Each convolution is a dense layer on 3 × 3 patches, and the last layer reads the final map."""
    if len(shape) not in (2, 3):
        raise InputError("a convnet needs an image or a map of it, which features, projections and 'boosted-lbp' lack.")
    height, width = shape[:2]
    depth = shape[2] if len(shape) == 3 else 1
    sizes = []
    for count in as_tuple(channels):
        sizes.append((count, _PATCH * depth))
        height, width, depth = -(-height // 2), -(-width // 2), count
    sizes.append((outputs, depth if head == "max" else height * width * depth))
    layer_keys = jax.random.split(key, len(sizes))
    return [
        init_dense(layer_key, init, size, size, first=False, last=False)
        for layer_key, size in zip(layer_keys, sizes, strict=True)
    ]


def apply(
    layers: Sequence[Dense],
    x: Float[Array, "example height width *channel"],
    head: Head = "flatten",
    activation: Activation = "relu",
) -> Float[Array, "example output"]:
    """Raw scores. Each input is standardised by its own mean and spread."""
    *convolutions, last = layers
    maps = x.reshape(*x.shape[:3], -1)
    each_input = (1, 2, 3)
    maps = (maps - maps.mean(each_input, keepdims=True)) / (maps.std(each_input, keepdims=True) + 1e-6)
    for layer in convolutions:
        kernel = layer.weights.T.reshape(_PATCH, maps.shape[3], -1)
        # The bias and the activation give the same after pooling as before it, on a quarter of the values.
        maps = ACTIVATIONS[activation](convolve_and_pool(kernel, maps) + layer.bias[None, None, None])
    features = maps.max(axis=(1, 2)) if head == "max" else maps.reshape(len(maps), -1)
    return features @ last.weights.T + last.bias[None]


convnet = Network(init, apply, name="convnet", flatten=False, logistic_under_mse=True)
