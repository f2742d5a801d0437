"""Histograms of uniform local binary patterns: 8 neighbours at radius 2, in scikit-image's `nri_uniform` order."""

import itertools
import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Real, UInt8

from jaxface.interfaces.keys import Side
from jaxface.transforms.descriptors import require_size

BINS = 59
RADIUS = 2
# A neighbour this far below the centre still counts as equal, so that ties do not hang on rounding.
_TIE = -1e-4


def _bin_table() -> np.ndarray:
    """Bin 0 has no ones, 57 has eight, 58 is not uniform; the rest go by their run's length, then its turn."""
    table = np.full(256, BINS - 1, np.uint8)
    table[[0, 255]] = 0, BINS - 2
    for ones, first in itertools.product(range(1, 8), range(8)):
        table[sum(1 << (first + i) % 8 for i in range(ones))] = 1 + 8 * (ones - 1) + -first % 8
    return table


def codes(image: Real[Array, "height width"]) -> UInt8[Array, "height-4 width-4"]:
    """The bin of each pixel that has all its neighbours."""
    height, width = image.shape

    def above_centre(down: int, right: int) -> Array:
        shifted = image[RADIUS + down : height - RADIUS + down, RADIUS + right : width - RADIUS + right]
        return jnp.float32(shifted) - jnp.float32(image[RADIUS:-RADIUS, RADIUS:-RADIUS])

    pattern = jnp.int32(0)
    for bit in range(8):
        y, x = round(-RADIUS * math.sin(bit * math.pi / 4), 5), round(RADIUS * math.cos(bit * math.pi / 4), 5)
        corners = itertools.product({math.floor(y), math.ceil(y)}, {math.floor(x), math.ceil(x)})
        difference = sum((1 - abs(y - i)) * (1 - abs(x - j)) * above_centre(i, j) for i, j in corners)
        pattern += jnp.where(difference >= _TIE, 1 << bit, 0)
    return jnp.asarray(_bin_table()).at[pattern].get(mode="promise_in_bounds")


def lbp(image: Real[Array, "height width"], rows: Side = 7, columns: Side = 6) -> Float[Array, "row column 59"]:
    """Histograms of uniform local binary patterns for one image, with 8 neighbours at radius 2.

    It works under `jit` and `vmap`, with static sizes. Its gradient is zero, since it counts pixels.

    Args:
        image: (height, width) grey levels, on 0..255.
        rows, columns: the regions down and across.

    Returns:
        A histogram of 59 bins for each region, as (row, column, bin). Each sums to 1.

    Example:
        >>> images = faces.images(30, 32)[:8]
        >>> jax.jit(jax.vmap(jaxface.lbp))(images).shape
        (8, 7, 6, 59)
    """
    require_size("lbp", image.shape, rows + 2 * RADIUS, columns + 2 * RADIUS)
    bins = codes(image)
    down, across = (np.arange(size) * parts // size for size, parts in zip(bins.shape, (rows, columns), strict=True))
    slots = jnp.int32(bins) + np.int32(BINS * (down[:, None] * columns + across))
    counts = jnp.zeros(rows * columns * BINS, jnp.int32).at[slots.ravel()].add(1, mode="promise_in_bounds")
    sizes = np.outer(np.bincount(down), np.bincount(across))
    return jnp.float32(counts).reshape(rows, columns, BINS) / np.float32(sizes[..., None])
