"""The energy of a bank of Gabor filters, averaged over cells."""

import itertools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, UInt8
from scipy.fft import next_fast_len
from skimage.filters import gabor_kernel

from jaxface.devices import map_rows
from jaxface.features.descriptors import require_size
from jaxface.spec.schema import Features


def layout(spec: Features, shape: tuple[int, ...]) -> tuple[int, ...]:
    require_size(spec, shape, spec.cell, spec.cell)
    return shape[0] // spec.cell, shape[1] // spec.cell, spec.scales * spec.orientations


def describe(images: np.ndarray, spec: Features) -> np.ndarray:
    """Frequencies start at a quarter of a cycle to the pixel, and fall by √2 with each scale."""
    bank = itertools.product(range(spec.scales), range(spec.orientations))
    kernels = [gabor_kernel(0.25 / 2 ** (scale / 2), turn * np.pi / spec.orientations) for scale, turn in bank]
    border = max(max(kernel.shape) for kernel in kernels) // 2
    size = [next_fast_len(side + 2 * border, real=True) for side in images.shape[1:]]
    centred = (np.pad(k, [(border - side // 2,) * 2 for side in k.shape]) for k in kernels)
    spectra = np.stack([np.fft.fft2(kernel, size) for kernel in centred]).astype(np.complex64)
    return map_rows(_energy, (border, spec.cell), images, spectra, chunk=4)


def _energy(
    image: UInt8[Array, "height width"], spectra: Complex[Array, "filter u v"], border: int, cell: int
) -> Float[Array, " feature"]:
    pixels = jnp.float32(image)
    pixels = jnp.pad((pixels - pixels.mean()) / (pixels.std() + 1e-3), border, "symmetric")
    responses = jnp.abs(jnp.fft.ifft2(jnp.fft.fft2(pixels, spectra.shape[1:])[None] * spectra))
    rows, columns = (side // cell for side in image.shape)
    inside = responses[:, 2 * border :, 2 * border :][:, : rows * cell, : columns * cell]
    return jnp.sqrt(inside.reshape(-1, rows, cell, columns, cell).mean(axis=(2, 4))).transpose(1, 2, 0).ravel()
