"""Histograms of oriented gradients (after Dalal and Triggs, 2005), as a map with one histogram to a cell."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jaxface.devices import map_rows
from jaxface.features.descriptors import require_size
from jaxface.spec.schema import Features


def layout(spec: Features, shape: tuple[int, ...]) -> tuple[int, ...]:
    require_size(spec, shape, *[max(spec.cell, 3)] * 2)
    return shape[0] // spec.cell, shape[1] // spec.cell, spec.orientations


def describe(images: np.ndarray, spec: Features) -> np.ndarray:
    return map_rows(_hog, (spec.cell, spec.orientations), images)


def _hog(image: UInt8[Array, "height width"], cell: int, orientations: int) -> Float[Array, " feature"]:
    """Each gradient votes for its two nearest unsigned orientations, in windows two cells wide.

    Its vote is |g|·(|cos φ| − cos(π / orientations)) at an angle φ, which needs no arctangent.
    A histogram is divided by the energy of the 3 × 3 cells around it plus the image's mean energy,
    which keeps faint texture faint, and then its square root is taken.
    """
    pixels = jnp.float32(image)
    down = jnp.pad(pixels[2:] - pixels[:-2], ((1, 1), (0, 0)))
    across = jnp.pad(pixels[:, 2:] - pixels[:, :-2], ((0, 0), (1, 1)))
    angles, reach = (np.arange(orientations)[:, None, None] * np.pi / orientations, math.cos(math.pi / orientations))
    along = jnp.abs(jnp.float32(np.cos(angles)) * across[None] + jnp.float32(np.sin(angles)) * down[None])
    votes = jnp.maximum(along - reach * jnp.sqrt(down**2 + across**2)[None], 0)
    cells = _pool(votes, cell, 2 * cell)
    energy = jnp.sqrt(_pool(jnp.square(cells).sum(axis=0, keepdims=True), 1, 3))
    return jnp.sqrt(cells / (energy + energy.mean() + 1e-6)).transpose(1, 2, 0).ravel()


def _pool(maps: Float[Array, "channel height width"], stride: int, window: int) -> Array:
    """Means over windows centred on each cell of `stride` pixels, with zeros past the edge."""

    def averaging(size: int) -> np.ndarray:
        offsets = np.arange(size) - (np.arange(size // stride) * stride - (window - stride) // 2)[:, None]
        return np.float32((offsets >= 0) & (offsets < window)) / window

    return (maps @ averaging(maps.shape[2]).T).mT.dot(averaging(maps.shape[1]).T).mT
