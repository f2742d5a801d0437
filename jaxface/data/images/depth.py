"""Grey levels of any depth → 8 bits.

A deep image holds integers wider than a byte. Cameras fill 10, 12 or 14 of those bits, and converters often only 8.
One dark image cannot show how many, so the depth is taken from the brightest value of the whole set.
"""

import numpy as np

DEPTHS = (8, 10, 12, 14, 16)
FULL_DEPTH = DEPTHS[-1]
WHITE = 255


def is_deep(values: np.ndarray) -> bool:
    """Whether the meaning of these values depends on a depth."""
    return values.dtype.kind in "iu" and values.dtype.itemsize > 1


def bits_to_hold(brightest: int) -> int:
    """The least of the usual depths that holds a value, and at most 16."""
    for bits in DEPTHS:
        if brightest < 2**bits:
            return bits
    return FULL_DEPTH


def array_bits(array: np.ndarray) -> int | None:
    """The depth that a set of images fills, or None if it holds bytes, floats or booleans."""
    if not is_deep(array) or not array.size:
        return None
    if array.ndim == 4:
        array = without_alpha(array)
    return bits_to_hold(int(array.max()))


def without_alpha(images: np.ndarray) -> np.ndarray:
    """(image, height, width, channel) with at most three channels. Alpha may be opaque at 65535 in any depth."""
    return images[..., :3]


def to_bytes(values: np.ndarray, bits: int | None) -> np.ndarray:
    """Grey levels scaled to 0..255. Values that do not fit are a ValueError, and are never clipped.

    Args:
        values: bytes, deep integers, booleans, or floats on 0..1 or 0..255.
        bits: the depth of deep integers; None means 16. Other values do not use it.
    """
    if values.dtype == np.uint8:
        return values
    darkest = values.min()
    brightest = values.max()
    if is_deep(values):
        bits = bits or FULL_DEPTH
        white = 2**bits - 1
        expected = f"the 0..{white} of {bits} bits"
    else:
        white = WHITE
        expected = "0..1 or 0..255"
        if values.dtype.kind in "fb" and brightest <= 1:
            white = 1
    if not 0 <= darkest <= brightest <= white:
        raise ValueError(f"its values run from {darkest:g} to {brightest:g}, not within {expected}")
    return np.rint(values * np.float32(WHITE / white)).astype(np.uint8)
