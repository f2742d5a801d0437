"""`features.kind = "dinov2"`."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field

from jaxface import devices
from jaxface.errors import InputError
from jaxface.interfaces.keys import Side, Sizes
from jaxface.interfaces.transform import Shape, State, Transform
from jaxface.system import digest, progress
from jaxface.transforms.dinov2 import vit
from jaxface.transforms.dinov2 import weights as checkpoints

Pooling = Annotated[Literal["patches", "mean", "class"] | Side, Field(union_mode="left_to_right")]
_TOKENS_AT_ONCE = 1024


@dataclass(frozen=True)
class Dinov2(Transform):
    """The tokens of a pretrained vision transformer. Images are resized up to whole patches of 14 pixels.

    Attributes:
        weights: a model on the Hugging Face hub, or a folder.
        layer: the block after which it stops, or several whose tokens are joined. The last one is normalised.
        pooling: `patches` keeps the map of patch tokens, and a number n averages it down to at most n × n;
            `mean` averages them all, and `class` takes the class token.
    """

    weights: str = checkpoints.DEFAULT
    layer: Sizes = (6,)
    pooling: Pooling = "patches"
    per_image: ClassVar[bool] = True

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        checkpoint = checkpoints.find(self.weights)
        weights = checkpoints.load(checkpoint)
        rows, columns = _patches(x.shape[1:], checkpoint)
        positions = vit.resize_positions(weights.positions, rows, columns)
        embedding = vit.Embedding(weights.patch, weights.class_token, positions)  # type: ignore[arg-type]
        blocks = jax.tree.map(lambda *arrays: np.stack(arrays), *weights.blocks[: max(self.layer)])
        shared = embedding, blocks, weights.final_norm
        static = self.layer, self.pooling, checkpoint.heads, checkpoint.layers
        chunk = max(1, _TOKENS_AT_ONCE // (rows * columns))

        with progress("Describing with DINOv2", len(x)) as advance:
            return devices.map_rows(_describe, static, x, *shared, chunk=chunk, advance=advance)

    def output_shape(self, shape: Shape, rows: int) -> Shape:
        checkpoint = checkpoints.find(self.weights)
        if max(self.layer) > checkpoint.layers:
            raise InputError(f"features.layer = {max(self.layer)}, but {self.weights} has {checkpoint.layers} layers.")
        channels = checkpoint.width * len(self.layer)
        if self.pooling in ("mean", "class"):
            return (channels,)
        most = math.inf if self.pooling == "patches" else int(self.pooling)
        return *(int(min(side, most)) for side in _patches(shape, checkpoint)), channels

    def content(self, shape: Shape) -> str:
        return digest("dinov2", checkpoints.find(self.weights).sha256, self.layer, self.pooling)

    def is_costly(self, shape: Shape) -> bool:
        return True


def _patches(shape: Shape, checkpoint: checkpoints.Checkpoint) -> tuple[int, int]:
    return math.ceil(shape[0] / checkpoint.patch), math.ceil(shape[1] / checkpoint.patch)


def _describe(
    image: Array,
    embedding: vit.Embedding,
    blocks: vit.Block,
    final_norm: vit.Affine,
    layers: tuple[int, ...],
    pooling: str | int,
    heads: int,
    last_layer: int,
) -> Array:
    def one_block(number: Array, tokens: Array) -> Array:
        return vit.block(tokens, jax.tree.map(lambda stacked: stacked[number], blocks), heads)

    tokens = vit.embed(image, embedding)
    done = 0
    pooled = {}
    for layer in sorted(set(layers)):
        tokens = jax.lax.fori_loop(done, layer, one_block, tokens)
        done = layer
        result = vit.norm(tokens, final_norm) if layer == last_layer else tokens
        pooled[layer] = _pool(result, embedding.positions.shape[:2], pooling)
    return jnp.concatenate([pooled[layer] for layer in layers], axis=-1)


def _pool(tokens: Float[Array, "token width"], grid: tuple[int, ...], pooling: str | int) -> Array:
    if pooling == "class":
        return tokens[0]
    if pooling == "mean":
        return tokens[1:].mean(axis=0)
    patches = tokens[1:].reshape(*grid, -1)
    if pooling == "patches":
        return patches
    down, across = (_averaging(side, min(side, int(pooling))) for side in grid)
    return jnp.einsum("ri,cj,ijw->rcw", down, across, patches)


def _averaging(size: int, cells: int) -> np.ndarray:
    """(cell, patch): the share of each of some equal cells that each patch covers."""
    edges = np.arange(cells + 1) * size / cells
    overlaps = np.minimum(edges[1:, None], np.arange(size) + 1) - np.maximum(edges[:-1, None], np.arange(size))
    return np.float32(overlaps.clip(min=0) * cells / size)  # type: ignore[return-value]
