"""Short names for content, by which caches and stored work are found."""

import hashlib
from collections.abc import Mapping


def digest(*parts: object) -> str:
    """A short name for some content. Arrays count by their bytes, wherever they lie, and the rest by `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        if hasattr(part, "__array__"):
            import numpy as np

            array = np.asarray(part, order="C")
            hasher.update(str(array.shape).encode())
            hasher.update(repr(array.tolist()).encode() if array.dtype == object else array.reshape(-1).view("u1").data)
            continue
        text = repr(part)
        # The `repr` of an array is abbreviated, so a container that shows one is opened.
        if "rray(" in text and isinstance(part, Mapping | list | tuple):
            text = digest(type(part).__name__, *(part.items() if isinstance(part, Mapping) else part))
        content = text.encode()
        hasher.update(str(len(content)).encode())
        hasher.update(content)
    return hasher.hexdigest()[:20]
