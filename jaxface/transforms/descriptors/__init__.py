"""Descriptors: pure functions of one image, whose further arguments are keys of `[features]`."""

from jaxface.base.errors import InputError


def require_size(kind: str, shape: tuple[int, ...], height: int, width: int) -> None:
    if shape[0] < height or shape[1] < width:
        raise InputError(
            f"features.kind = {kind!r} needs images of at least {height}×{width} with these settings, "
            f"but they are {shape[0]}×{shape[1]}; raise image.height and image.width."
        )
