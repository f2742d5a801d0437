"""A small convolutional network, on pixels or on any descriptor that is a map of the image."""

from collections.abc import Sequence
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxface.errors import InputError
from jaxface.interfaces.keys import Sizes, as_tuple
from jaxface.networks.layers import ACTIVATIONS, Activation, Dense, init_dense
from jaxface.networks.network import Network

Head = Literal["flatten", "max"]
_AT_ONCE = 128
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

    def one(image: Float[Array, "height width channel"]) -> Float[Array, " output"]:
        maps = (image - image.mean()) / (image.std() + 1e-6)
        for layer in convolutions:
            maps = _convolve(layer, maps)
            pooled = maps.max(axis=(0, 1)) if head == "max" and layer is convolutions[-1] else _halve(maps)
            maps = ACTIVATIONS[activation](pooled)  # the same as before pooling, on a quarter of the values
        return last.weights @ maps.ravel() + last.bias

    images = x.reshape(*x.shape[:3], -1)
    if len(images) <= _AT_ONCE:
        return jax.vmap(one)(images)
    padded = jnp.pad(images, ((0, -len(images) % _AT_ONCE), (0, 0), (0, 0), (0, 0)), "edge")
    return jax.lax.map(jax.checkpoint(one), padded, batch_size=_AT_ONCE)[: len(images)]


def _convolve(layer: Dense, maps: Float[Array, "height width in"]) -> Float[Array, "height width out"]:
    """As one matrix product on patches. Inside a loop, XLA's own convolution has gradients 20 times slower on a CPU."""
    height, width, _ = maps.shape
    padded = jnp.pad(maps, ((1, 1), (1, 1), (0, 0)))
    patches = jnp.concatenate([padded[y : y + height, x : x + width] for y in range(3) for x in range(3)], axis=2)
    return patches @ layer.weights.T + layer.bias[None, None]


def _halve(maps: Float[Array, "height width channel"]) -> Array:
    """2 × 2 max pooling; an odd edge pools what it has."""
    height, width, channels = maps.shape
    even = jnp.pad(maps, ((0, height % 2), (0, width % 2), (0, 0)), constant_values=-jnp.inf)
    return even.reshape(-1, 2, -(-width // 2), 2, channels).max(axis=(1, 3))


convnet = Network(init, apply, name="convnet", flatten=False, logistic_under_mse=True)
