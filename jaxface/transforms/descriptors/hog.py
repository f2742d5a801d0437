"""Histograms of oriented gradients (after Dalal and Triggs, 2005), as a map with one histogram to a cell."""

import math
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Real
from pydantic import Field

from jaxface.interfaces.keys import Side, Whole
from jaxface.transforms.descriptors import require_size

Orientations = Annotated[Whole, Field(ge=2, le=36)]


def hog(
    image: Real[Array, "height width"], cell: Side = 6, orientations: Orientations = 9
) -> Float[Array, "row column orientation"]:
    """Histograms of oriented gradients for one image. It works under `jit`, `vmap` and `grad`, with static sizes.

    Each gradient votes for its two nearest unsigned orientations, in windows two cells wide.
    Its vote is |g|·(|cos φ| − cos(π / orientations)) at an angle φ, which needs no arctangent.
    A histogram is divided by the energy of the 3 × 3 cells around it plus the image's mean energy,
    which keeps faint texture faint, and then its square root is taken.

    Args:
        image: (height, width) grey levels, on any scale.
        cell: the side of a cell, in pixels.
        orientations: the bins of each histogram.

    Returns:
        A histogram for each cell, as (row, column, orientation).

    Example:
        >>> image = faces.images(30, 32)[0]
        >>> jax.jit(jaxface.hog)(image).shape
        (5, 5, 9)
    """
    require_size("hog", image.shape, max(cell, 3), max(cell, 3))
    pixels = jnp.float32(image)
    down = jnp.pad(pixels[2:] - pixels[:-2], ((1, 1), (0, 0)))
    across = jnp.pad(pixels[:, 2:] - pixels[:, :-2], ((0, 0), (1, 1)))
    angles = np.arange(orientations)[:, None, None] * np.pi / orientations
    reach = math.cos(math.pi / orientations)
    along = jnp.abs(jnp.float32(np.cos(angles)) * across[None] + jnp.float32(np.sin(angles)) * down[None])
    votes = jnp.maximum(along - reach * _root(down**2 + across**2)[None], 0)
    cells = _pool(votes, cell, 2 * cell)
    energy = _root(_pool(jnp.square(cells).sum(axis=0, keepdims=True), 1, 3))
    return _root(cells / (energy + energy.mean() + 1e-6)).transpose(1, 2, 0)


def _root(values: Array) -> Array:
    """The square root, with a gradient of 0 at 0, where flat regions would otherwise give NaN."""
    is_positive = values > 0
    return jnp.where(is_positive, jnp.sqrt(jnp.where(is_positive, values, 1)), 0)


def _pool(maps: Float[Array, "channel height width"], stride: int, window: int) -> Array:
    """Means over windows centred on each cell of `stride` pixels, with zeros past the edge."""

    def averaging(size: int) -> np.ndarray:
        offsets = np.arange(size) - (np.arange(size // stride) * stride - (window - stride) // 2)[:, None]
        return np.float32((offsets >= 0) & (offsets < window)) / window

    return (maps @ averaging(maps.shape[2]).T).mT.dot(averaging(maps.shape[1]).T).mT
