"""The energy of a bank of Gabor filters, averaged over cells."""

import itertools
from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Real
from pydantic import Field

from jaxface.interfaces.keys import Side, Whole
from jaxface.transforms.descriptors import require_size
from jaxface.transforms.descriptors.hog import Orientations


def gabor(
    image: Real[Array, "height width"],
    cell: Side = 6,
    orientations: Orientations = 8,
    scales: Annotated[Whole, Field(ge=1, le=6)] = 3,
) -> Float[Array, "row column filter"]:
    """Frequencies start at a quarter of a cycle to the pixel, and fall by √2 with each scale."""
    require_size("gabor", image.shape, cell, cell)
    spectra, border = _filter_bank(image.shape, orientations, scales)
    pixels = jnp.float32(image)
    pixels = jnp.pad((pixels - pixels.mean()) / (pixels.std() + 1e-3), border, "symmetric")
    responses = jnp.abs(jnp.fft.ifft2(jnp.fft.fft2(pixels, spectra.shape[1:])[None] * spectra))
    rows, columns = (side // cell for side in image.shape)
    inside = responses[:, 2 * border :, 2 * border :][:, : rows * cell, : columns * cell]
    return jnp.sqrt(inside.reshape(-1, rows, cell, columns, cell).mean(axis=(2, 4))).transpose(1, 2, 0)


def _filter_bank(shape: tuple[int, ...], orientations: int, scales: int) -> tuple[np.ndarray, int]:
    """The spectra of scikit-image's kernels, and the border that the widest needs."""
    from scipy.fft import next_fast_len
    from skimage.filters import gabor_kernel

    bank = itertools.product(range(scales), range(orientations))
    kernels = [gabor_kernel(0.25 / 2 ** (scale / 2), turn * np.pi / orientations) for scale, turn in bank]
    border = max(max(kernel.shape) for kernel in kernels) // 2
    size = [next_fast_len(side + 2 * border, real=True) for side in shape]
    centred = (np.pad(kernel, [(border - side // 2,) * 2 for side in kernel.shape]) for kernel in kernels)
    return np.stack([np.fft.fft2(kernel, size) for kernel in centred]).astype(np.complex64), border
