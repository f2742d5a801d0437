"""Altered copies of images. Only the copies of training images are ever used."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from jaxface.interfaces.keys import Flag, Real, Share, Whole


@dataclass(frozen=True)
class Augment:
    """How many altered copies each training image gets, and the most by which each may differ from it."""

    copies: Annotated[Whole, Field(ge=0, le=1000)] = 0
    shift: Share = 0.0
    scale: Share = 0.0
    rotate: Annotated[Real, Field(ge=0, le=45)] = 0.0
    brightness: Share = 0.0
    mirror: Flag = False


def is_mirrored(spec: Augment, copy: int) -> bool:
    """Copy 0 is the original, and the odd ones are mirrored."""
    return spec.mirror and copy % 2 == 1


def altered(images: np.ndarray, spec: Augment, copy: int) -> np.ndarray:
    """One copy of each image. Its random numbers depend on the copy's number and the image's row alone."""
    if copy and (spec.shift or spec.scale or spec.rotate or spec.brightness):
        from jaxface.compute.devices import map_rows

        ranges = [spec.shift, spec.shift, spec.scale, np.radians(spec.rotate), spec.brightness]
        draws = np.random.default_rng(copy).uniform(-1, 1, (len(images), len(ranges))) * ranges
        images = map_rows(_warp, (), (images, np.float32(draws)))
    return images[:, :, ::-1] if is_mirrored(spec, copy) else images


def _warp(row: tuple[Any, Any]) -> Any:
    import jax.numpy as jnp
    from jax.scipy.ndimage import map_coordinates

    image, (down, right, zoom, angle, gain) = row
    if image.ndim == 3:
        return jnp.stack([_warp((image[..., channel], row[1])) for channel in range(image.shape[2])], axis=2)
    height, width = image.shape
    y, x = jnp.indices(image.shape, jnp.float32)
    y = (y - (height - 1) / 2) / (1 + zoom)
    x = (x - (width - 1) / 2) / (1 + zoom)
    source_y = y * jnp.cos(angle) - x * jnp.sin(angle) + (height - 1) / 2 + down * height
    source_x = y * jnp.sin(angle) + x * jnp.cos(angle) + (width - 1) / 2 + right * width
    pixels = map_coordinates(jnp.float32(image), [source_y, source_x], order=1, mode="nearest")
    return jnp.uint8(jnp.rint(pixels * (1 + gain)).clip(0, 255))
