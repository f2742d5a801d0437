"""A 3 × 3 convolution and the 2 × 2 max pooling after it, as one operation with a gradient of its own.

One pooled value depends on a tile of 4 × 4 pixels. Winograd's F(2 × 2, 3 × 3) gets a tile's four responses from 16
products in place of 36 (Lavin and Gray, 2016), and the map of responses is never stored.
"""

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Maps = Float[Array, "example height width channel"]
Tiles = Float[Array, "16 tile channel"]
Pooled = Float[Array, "tile out"]

# Y = Aᵀ[(G·g·Gᵀ) ⊙ (Bᵀ·d·B)]A for a kernel g and a tile d, with each pair of factors as one matrix on flat arrays.
_B = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
_G = np.float32([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
_A = np.array([[1, 1, 1, 0], [0, 1, -1, -1]])
_INPUT_TRANSFORM = np.kron(_B, _B)
_KERNEL_TRANSFORM = np.kron(_G, _G)
_OUTPUT_TRANSFORM = np.kron(_A, _A)
_SQUARE = [(0, 0), (0, 1), (1, 0), (1, 1)]
# With so few channels, as an image has, matrix products are too thin to pay, and plain sums are quicker.
_FEW_CHANNELS = 3


def convolve_and_pool(kernel: Float[Array, "9 channel out"], maps: Maps) -> Maps:
    """The largest response in each square of 2 × 2, with zeros around the maps. An odd edge pools what it has."""
    count, height, width, channels = maps.shape
    even = jnp.pad(maps, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)))
    if channels <= _FEW_CHANNELS:
        pooled = _by_sums((height, width), kernel, even)
    else:
        pooled = _by_winograd((height, width), jnp.tensordot(_KERNEL_TRANSFORM, kernel, 1), even)
    return pooled.reshape(count, even.shape[1] // 2, even.shape[2] // 2, -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _by_winograd(size: tuple[int, int], kernel: Float[Array, "16 channel out"], maps: Maps) -> Pooled:
    return _winograd_forward(size, kernel, maps)[0]


def _winograd_forward(size: tuple[int, int], kernel: Array, maps: Maps) -> tuple[Pooled, tuple]:
    tiles = jnp.stack(_combine(_INPUT_TRANSFORM, _cut_tiles(maps))).reshape(16, -1, maps.shape[3])
    pooled, winner = _pool(_combine(_OUTPUT_TRANSFORM, list(tiles @ kernel)), size)
    return pooled, (kernel, tiles, winner)


def _winograd_backward(size: tuple[int, int], saved: tuple, error: Pooled) -> tuple[Array, Maps]:
    kernel, tiles, winner = saved
    signs = np.float32(_OUTPUT_TRANSFORM)[:, :, None, None]
    winner = winner[None]
    upper = jnp.where(winner == 0, signs[0], signs[1])
    lower = jnp.where(winner == 2, signs[2], signs[3])
    products_error = error[None] * jnp.where(winner < 2, upper, lower)
    tiles_error = _combine(_INPUT_TRANSFORM.T, list(products_error @ kernel.mT))
    return tiles.mT @ products_error, _add_tiles(tiles_error, size)


_by_winograd.defvjp(_winograd_forward, _winograd_backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _by_sums(size: tuple[int, int], kernel: Float[Array, "9 channel out"], maps: Maps) -> Pooled:
    return _sums_forward(size, kernel, maps)[0]


def _sums_forward(size: tuple[int, int], kernel: Array, maps: Maps) -> tuple[Pooled, tuple]:
    channels = maps.shape[3]
    pixels = jnp.stack([tile[..., channel].ravel() for tile in _cut_tiles(maps) for channel in range(channels)])
    taps = kernel.reshape(9 * channels, 1, -1)
    responses = []
    for corner in _SQUARE:
        read = _rows_read(corner, channels)
        responses.append(sum(pixels[row][:, None] * tap for row, tap in zip(read, taps, strict=True)))
    pooled, winner = _pool(responses, size)
    return pooled, (kernel, pixels, winner)


def _sums_backward(size: tuple[int, int], saved: tuple, error: Pooled) -> tuple[Array, Maps]:
    kernel, pixels, winner = saved
    channels = kernel.shape[1]
    taps = kernel.reshape(9 * channels, -1)
    taps_error = jnp.zeros_like(taps)
    pixels_error = jnp.zeros_like(pixels)
    for number, corner in enumerate(_SQUARE):
        read = _rows_read(corner, channels)
        own_error = jnp.where(winner == number, error, 0)
        taps_error += (pixels @ own_error)[read]
        pixels_error = pixels_error.at[read].add(taps @ own_error.T)
    return taps_error.reshape(kernel.shape), _add_tiles(list(pixels_error.reshape(16, channels, -1).mT), size)


_by_sums.defvjp(_sums_forward, _sums_backward)


def _rows_read(corner: tuple[int, int], channels: int) -> np.ndarray:
    """Which of a tile's 16 × channels values the response at one corner of its square reads."""
    row, column = corner
    return np.arange(16 * channels).reshape(4, 4, channels)[row : row + 3, column : column + 3].ravel()


def _cut_tiles(maps: Maps) -> list[Maps]:
    """For each of a tile's 16 pixels, its value in every tile."""
    count, height, width, channels = maps.shape
    padded = jnp.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0)))
    return [
        jax.lax.slice(
            padded, (0, row, column, 0), (count, row + height - 1, column + width - 1, channels), (1, 2, 2, 1)
        )
        for row, column in itertools.product(range(4), repeat=2)
    ]


def _add_tiles(tiles: Sequence[Float[Array, "tile channel"]], size: tuple[int, int]) -> Maps:
    """The transpose of `_cut_tiles`. Each pixel lies in four tiles, at places that follow from its parity."""
    rows, columns = _pooled_size(size)
    channels = tiles[0].shape[1]

    def placed(row: int, column: int) -> Maps:
        tile = tiles[4 * row + column].reshape(-1, rows, columns, channels)
        return jnp.pad(tile, ((0, 0), (row // 2, 1 - row // 2), (column // 2, 1 - column // 2), (0, 0)))

    def of_parity(row: int, column: int) -> Maps:
        return functools.reduce(jnp.add, [placed(row + 2 * down, column + 2 * right) for down, right in _SQUARE])

    lines = [jnp.stack([of_parity(row, 0), of_parity(row, 1)], axis=3) for row in range(2)]
    padded = jnp.stack(lines, axis=2).reshape(-1, 2 * rows + 2, 2 * columns + 2, channels)
    return padded[:, 1:-1, 1:-1]


def _combine(signs: np.ndarray, terms: Sequence[Array]) -> list[Array]:
    """`signs @ terms` for a matrix of 0 and ±1, as sums that XLA fuses."""
    return [
        functools.reduce(jnp.add, [term if sign > 0 else -term for sign, term in zip(row, terms, strict=True) if sign])
        for row in signs
    ]


def _pool(responses: Sequence, size: tuple[int, int]) -> tuple[Pooled, Pooled]:
    """The largest of each tile's four responses, and which that is. Those past an odd edge never win."""
    rows, columns = _pooled_size(size)
    inside = list(responses)
    if size != (2 * rows, 2 * columns):
        for number, (row, column) in enumerate(_SQUARE):
            is_inside = np.outer(2 * np.arange(rows) + row < size[0], 2 * np.arange(columns) + column < size[1])
            for_each_tile = jnp.tile(is_inside.ravel(), len(inside[0]) // is_inside.size)
            inside[number] = jnp.where(for_each_tile[:, None], inside[number], -jnp.inf)
    first, second, third, fourth = inside
    upper = jnp.maximum(first, second)
    lower = jnp.maximum(third, fourth)
    winner = jnp.where(upper >= lower, jnp.float32(first < second), 2 + jnp.float32(third < fourth))
    # Without the barrier, XLA keeps the responses for the backward pass and finds the winner again there.
    return jnp.maximum(upper, lower), jax.lax.optimization_barrier(winner)


def _pooled_size(size: tuple[int, int]) -> tuple[int, int]:
    return -(-size[0] // 2), -(-size[1] // 2)
