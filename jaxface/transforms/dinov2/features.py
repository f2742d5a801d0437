"""`features.kind = "dinov2"`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field

from jaxface.base.digests import digest
from jaxface.base.errors import InputError
from jaxface.base.terminal import progress
from jaxface.compute import devices
from jaxface.interfaces.keys import Side, Sizes
from jaxface.interfaces.transform import Shape, State, Transform
from jaxface.transforms.dinov2 import vit
from jaxface.transforms.dinov2 import weights as checkpoints

Pooling = Annotated[Literal["auto", "patches", "mean", "class"] | Side, Field(union_mode="left_to_right")]
_TOKENS_AT_ONCE = 1024
# `auto` keeps the rows × features × the lesser of the two, which a linear model takes to fit, below this.
_MOST_PRODUCTS = 1e12


@dataclass(frozen=True)
class Dinov2(Transform):
    """The tokens of a pretrained vision transformer. Images are resized up to whole patches of 14 pixels.

    Attributes:
        weights: a model on the Hugging Face hub, or a folder.
        layer: the block after which it stops, or several whose tokens are joined. The last one is normalised.
        pooling: `patches` keeps the map of patch tokens, and a number averages it down to so many cells across.
            `auto` is the finest of these that suits the number of images. `mean` averages all the patch tokens, and
            `class` takes the class token.
    """

    weights: str = checkpoints.DEFAULT
    layer: Sizes = (6,)
    pooling: Pooling = "auto"
    per_image: ClassVar[bool] = True

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        return self.apply_together([self], x)[0]

    def output_shape(self, shape: Shape, rows: int) -> Shape:
        checkpoint = checkpoints.find(self.weights)
        if max(self.layer) > checkpoint.layers:
            raise InputError(f"features.layer = {max(self.layer)}, but {self.weights} has {checkpoint.layers} layers.")
        channels = checkpoint.width * len(self.layer)
        if self.pooling in ("mean", "class"):
            return (channels,)
        return *_cells(_patches(shape, checkpoint), self.pooling), channels

    def pooling_for(self, shape: Shape, rows: int) -> str | int:
        """The finest pooling that suits so many rows of images of this shape, and is no finer than its own."""

        def suits(pooling: str | int) -> bool:
            features = math.prod(replace(self, pooling=pooling).output_shape(shape, rows))  # type: ignore[arg-type]
            return rows * features * min(rows, features) <= _MOST_PRODUCTS

        _, columns = _patches(shape, checkpoints.find(self.weights))
        finest_first: list[str | int] = ["patches", *range(columns - 1, 1, -1)]
        if isinstance(self.pooling, int):
            finest_first = list(range(self.pooling, 1, -1))
        return next(filter(suits, finest_first), 1)

    def content(self, shape: Shape) -> str:
        return digest("dinov2", checkpoints.find(self.weights).sha256, self.layer, self.pooling)

    def is_costly(self, shape: Shape) -> bool:
        return True

    def shares_work_with(self, other: Transform) -> bool:
        return isinstance(other, Dinov2) and other.weights == self.weights

    @classmethod
    def apply_together(cls, steps: Sequence[Self], x: np.ndarray) -> list[np.ndarray]:
        """One pass, as far as the deepest layer."""
        checkpoint = checkpoints.find(steps[0].weights)
        weights = checkpoints.load(checkpoint)
        rows, columns = _patches(x.shape[1:], checkpoint)
        positions = vit.resize_positions(weights.positions, rows, columns)
        embedding = vit.Embedding(weights.patch, weights.class_token, positions)  # type: ignore[arg-type]
        deepest = max(max(step.layer) for step in steps)
        blocks = jax.tree.map(lambda stacked: stacked[:deepest], weights.blocks)
        shared = embedding, blocks, weights.final_norm
        static = tuple(steps), checkpoint.heads, checkpoint.layers
        chunk = max(1, _TOKENS_AT_ONCE // (rows * columns))

        with progress("Describing with DINOv2", len(x)) as advance:
            return devices.map_rows(_describe, static, x, *shared, chunk=chunk, advance=advance)


def _patches(shape: Shape, checkpoint: checkpoints.Checkpoint) -> tuple[int, int]:
    return math.ceil(shape[0] / checkpoint.patch), math.ceil(shape[1] / checkpoint.patch)


def _cells(grid: tuple[int, ...], pooling: str | int) -> tuple[int, ...]:
    """The rows and columns of the map after pooling, which keeps its proportions."""
    rows, columns = grid
    if isinstance(pooling, str) or pooling >= columns:
        return grid
    return max(1, round(rows * pooling / columns)), pooling


def _describe(
    image: Array,
    embedding: vit.Embedding,
    blocks: vit.Block,
    final_norm: vit.Affine,
    steps: Sequence[Dinov2],
    heads: int,
    last_layer: int,
) -> list[Array]:
    def one_block(number: Array, tokens: Array) -> Array:
        return vit.block(tokens, jax.tree.map(lambda stacked: stacked[number], blocks), heads)

    tokens = vit.embed(image, embedding)
    done = 0
    by_layer = {}
    for layer in sorted({layer for step in steps for layer in step.layer}):
        tokens = jax.lax.fori_loop(done, layer, one_block, tokens)
        done = layer
        by_layer[layer] = vit.norm(tokens, final_norm) if layer == last_layer else tokens

    def features(step: Dinov2) -> Array:
        grid = embedding.positions.shape[:2]
        return jnp.concatenate([_pool(by_layer[layer], grid, step.pooling) for layer in step.layer], axis=-1)

    return [features(step) for step in steps]


def _pool(tokens: Float[Array, "token width"], grid: tuple[int, ...], pooling: str | int) -> Array:
    if pooling == "class":
        return tokens[0]
    if pooling == "mean":
        return tokens[1:].mean(axis=0)
    patches = tokens[1:].reshape(*grid, -1)
    cells = _cells(grid, pooling)
    if cells == grid:
        return patches
    down, across = map(_averaging, grid, cells)
    return jnp.einsum("ri,cj,ijw->rcw", down, across, patches)


def _averaging(size: int, cells: int) -> np.ndarray:
    """(cell, patch): the share of each of some equal cells that each patch covers."""
    edges = np.arange(cells + 1) * size / cells
    overlaps = np.minimum(edges[1:, None], np.arange(size) + 1) - np.maximum(edges[:-1, None], np.arange(size))
    return np.float32(overlaps.clip(min=0) * cells / size)  # type: ignore[return-value]
