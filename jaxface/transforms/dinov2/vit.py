"""DINOv2's vision transformer (Oquab and others, 2023), as pure functions of one image."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_MEAN = np.float32([0.485, 0.456, 0.406])
_STD = np.float32([0.229, 0.224, 0.225])
_NORM_EPSILON = 1e-6
# The sharpness of the cubic kernel with which the position embeddings were meant to be resized.
_CUBIC = -0.75


class Affine(NamedTuple):
    """A dense layer with `weights` (in, out), or a layer norm's gain."""

    weights: Array | np.ndarray
    bias: Array | np.ndarray


class Block(NamedTuple):
    """Each layer scale is folded into the dense layer before it."""

    attention_norm: Affine
    query_key_value: Affine
    attention_out: Affine
    mlp_norm: Affine
    mlp_in: Affine
    mlp_out: Affine


class Embedding(NamedTuple):
    """`class_token` has its position added, and `positions` is (row, column, width) for the input's patches."""

    patch: Affine
    class_token: Array
    positions: Array


def embed(image: Float[Array, "height width *channel"], embedding: Embedding) -> Float[Array, "token width"]:
    """The class token and then the patches, for grey or RGB levels on 0..255, resized to whole patches."""
    rows, columns, _ = embedding.positions.shape
    side = round((len(embedding.patch.weights) / 3) ** 0.5)
    pixels = jnp.float32(image).reshape(*image.shape[:2], -1) / 255
    pixels = jax.image.resize(pixels, (rows * side, columns * side, pixels.shape[2]), "cubic")
    pixels = (pixels - _MEAN[None, None]) / _STD[None, None]
    patches = pixels.reshape(rows, side, columns, side, 3).transpose(0, 2, 1, 3, 4).reshape(rows * columns, -1)
    tokens = _dense(patches, embedding.patch) + embedding.positions.reshape(rows * columns, -1)
    return jnp.concatenate([embedding.class_token[None], tokens])


def block(tokens: Float[Array, "token width"], layer: Block, heads: int) -> Float[Array, "token width"]:
    mixed = _dense(norm(tokens, layer.attention_norm), layer.query_key_value)
    query, key, value = mixed.reshape(len(tokens), 3, heads, -1).transpose(1, 2, 0, 3)
    attention = jax.nn.softmax(query @ key.mT / query.shape[-1] ** 0.5)
    tokens += _dense((attention @ value).swapaxes(0, 1).reshape(tokens.shape), layer.attention_out)
    hidden = _dense(norm(tokens, layer.mlp_norm), layer.mlp_in)
    return tokens + _dense(hidden * (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2, layer.mlp_out)


def norm(tokens: Float[Array, "token width"], gain: Affine) -> Float[Array, "token width"]:
    centred = tokens - tokens.mean(axis=1, keepdims=True)
    scale = jax.lax.rsqrt(jnp.square(centred).mean(axis=1, keepdims=True) + _NORM_EPSILON)
    return centred * scale * gain.weights[None] + gain.bias[None]


def resize_positions(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """(side, side, width) → (rows, columns, width), by bicubic interpolation without antialiasing."""
    down = _cubic_weights(len(positions), rows)
    across = _cubic_weights(len(positions), columns)
    return np.einsum("ri,cj,ijw->rcw", down, across, positions, optimize=True).astype(np.float32)


def _cubic_weights(size: int, new_size: int) -> np.ndarray:
    centres = (np.arange(new_size) + 0.5) * size / new_size - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d = abs(centres[:, None] - taps)
    near = ((_CUBIC + 2) * d - (_CUBIC + 3)) * d**2 + 1
    far = _CUBIC * (((d - 5) * d + 8) * d - 4)
    weights = np.zeros((new_size, size))
    np.add.at(weights, (np.arange(new_size)[:, None], taps.clip(0, size - 1).astype(int)), np.where(d <= 1, near, far))
    return weights


def _dense(x: Array, layer: Affine) -> Array:
    return x @ layer.weights + layer.bias[None]
