"""Descriptors of one image, a module to each kind.

Each has `describe(images, spec)`, which gives a row for each image, and `layout(spec, shape)`, which gives
that row's shape as a map (rows, columns, channels) and refuses images that are too small.
One that learns which parts to describe adds `select(described, labels, spec)` and `extract(described, chosen)`.
"""

from importlib import import_module
from types import ModuleType

from jaxface.errors import InputError
from jaxface.spec.schema import Features


def kind_of(spec: Features) -> ModuleType:
    return import_module(f"{__name__}.{spec.kind.replace('-', '_')}")


def require_size(spec: Features, shape: tuple[int, ...], height: int, width: int) -> None:
    if shape[0] < height or shape[1] < width:
        raise InputError(
            f"features.kind = {spec.kind!r} needs images of at least {height}×{width} with these settings, "
            f"but they are {shape[0]}×{shape[1]}; raise image.height and image.width."
        )
