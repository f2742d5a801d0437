"""A small convolutional network, on pixels or on any descriptor that is a map of the image."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxface.models.layers import ACTIVATIONS, Dense, init_dense
from jaxface.spec.schema import Model

SQUASHES = True
_AT_ONCE = 128


def init(key: PRNGKeyArray, spec: Model, shape: tuple[int, ...], classes: int) -> list[Dense]:
    """Each convolution is a dense layer on 3 × 3 patches, and the last layer reads the final map."""
    sizes = [(out, fan_in) for out, fan_in, _ in products(spec, shape, classes)]
    keys = jax.random.split(key, len(sizes))
    return [
        init_dense(layer_key, spec.init, size, size, False, False) for layer_key, size in zip(keys, sizes, strict=True)
    ]


def apply(
    layers: Sequence[Dense], spec: Model, x: Float[Array, "height width channel sample"]
) -> Float[Array, "class sample"]:
    def one(image: Float[Array, "height width channel"]) -> Float[Array, " class"]:
        maps = (image - image.mean()) / (image.std() + 1e-6)
        for i, layer in enumerate(layers[:-1]):
            maps = _convolve(layer, maps)
            pooled = maps.max(axis=(0, 1)) if spec.head == "max" and i == len(layers) - 2 else _halve(maps)
            maps = ACTIVATIONS[spec.activation](pooled)  # the same as before pooling, on a quarter of the values
        return layers[-1].weights @ maps.ravel() + layers[-1].bias

    images = jnp.moveaxis(x, -1, 0)
    if len(images) <= _AT_ONCE:
        return jax.vmap(one)(images).T
    padded = jnp.pad(images, ((0, -len(images) % _AT_ONCE), (0, 0), (0, 0), (0, 0)), "edge")
    return jax.lax.map(jax.checkpoint(one), padded, batch_size=_AT_ONCE)[: len(images)].T


def products(spec: Model, shape: tuple[int, ...], classes: int) -> list[tuple[int, int, int]]:
    """For each layer: its outputs, its inputs, and at how many positions of a sample it is applied."""
    (height, width, depth), layers = shape, []
    for channels in spec.channels:
        layers.append((channels, 9 * depth, height * width))
        height, width, depth = -(-height // 2), -(-width // 2), channels
    return [*layers, (classes, depth if spec.head == "max" else height * width * depth, 1)]


def _convolve(layer: Dense, maps: Float[Array, "height width in"]) -> Float[Array, "height width out"]:
    """As one matrix product on patches. Inside a loop, XLA's own convolution has gradients 20 times slower on a CPU."""
    (height, width, _), padded = maps.shape, jnp.pad(maps, ((1, 1), (1, 1), (0, 0)))
    patches = jnp.concatenate([padded[y : y + height, x : x + width] for y in range(3) for x in range(3)], axis=2)
    return patches @ layer.weights.T + layer.bias[None, None]


def _halve(maps: Float[Array, "height width channel"]) -> Array:
    """2 × 2 max pooling; an odd edge pools what it has."""
    height, width, channels = maps.shape
    even = jnp.pad(maps, ((0, height % 2), (0, width % 2), (0, 0)), constant_values=-jnp.inf)
    return even.reshape(-1, 2, -(-width // 2), 2, channels).max(axis=(1, 3))
