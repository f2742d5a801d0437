"""A pure function of one image, as a transform."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxface.base.errors import InputError
from jaxface.compute import devices, programs
from jaxface.interfaces.content import content_of, is_fixed
from jaxface.interfaces.keys import Keys, identity, name_of
from jaxface.interfaces.transform import Shape, State, Transform

# Images are described so many at a time that the largest array on the way has about this many values.
_VALUES_AT_ONCE = 2**21
_MOST_AT_ONCE = 32
_LUMA = np.float32([0.299, 0.587, 0.114])


class _Traced(NamedTuple):
    """`chunk` is None for a function that JAX cannot trace."""

    shape: Shape
    content: str
    chunk: int | None


@dataclass(frozen=True, eq=False)
class Describe(Transform):
    """`function(image, **keys)`, for float32 levels on 0..255: grey, or RGB under `image.color`.

    It is compiled and batched if JAX can trace it. Otherwise it gets NumPy arrays, and its results are kept on disk.
    """

    function: Callable
    keys: Keys = field(default_factory=Keys)
    per_image: ClassVar[bool] = True

    def __hash__(self) -> int:
        return hash((identity(self.function), self.keys))

    def __eq__(self, other: object) -> bool:
        """By `identity`, since the function may be an object that holds arrays."""
        if not isinstance(other, Describe):
            return False
        return identity(self.function) == identity(other.function) and self.keys == other.keys

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        traced = self._traced(x.shape[1:])
        if traced.chunk is None:
            described = _describe_with_numpy(self, x, traced.shape)
        else:
            described = devices.map_rows(_OfImage(self, traced.content), (), x, chunk=traced.chunk)
        if not is_fixed(self.function) and not np.isfinite(described).all():
            raise InputError(
                f"the features function {name_of(self.function)} returned NaN or infinity for some images."
            )
        return described

    def output_shape(self, shape: Shape, rows: int) -> Shape:
        return self._traced(shape).shape

    def content(self, shape: Shape) -> str:
        return self._traced(shape).content

    def is_costly(self, shape: Shape) -> bool:
        return self._traced(shape).chunk is None

    def _traced(self, shape: Shape) -> _Traced:
        return _trace_fixed(self, shape) if is_fixed(self.function) else _trace(self, shape)


@dataclass(frozen=True)
class _OfImage:
    """`content` makes a changed function compile again."""

    step: Describe
    content: str

    def __call__(self, image: jax.Array) -> Any:
        levels = jnp.float32(image)
        if levels.ndim == 3 and is_fixed(self.step.function):  # the built-in descriptors are of grey images
            levels = jnp.rint(levels @ _LUMA)
        return jnp.atleast_1d(self.step.function(levels, **self.step.keys))


def _trace(step: Describe, shape: Shape) -> _Traced:
    try:
        program, result = programs.trace(_OfImage(step, ""), jax.ShapeDtypeStruct(shape, np.uint8))
    except InputError:
        raise
    except Exception:  # it is written for NumPy, or else it fails there too
        content = content_of((step.function, dict(step.keys)))
        noise = np.random.default_rng(0).integers(0, 256, shape)
        return _Traced(_call_with_numpy(step, noise).shape, content, None)
    largest = max(programs.size_of(value) for equation in programs.equations(program) for value in equation.outvars)
    chunk = int(np.clip(_VALUES_AT_ONCE // max(largest, 1), 1, _MOST_AT_ONCE))
    content = "" if is_fixed(step.function) else programs.program_content(program)
    return _Traced(result.shape, content, chunk)


_trace_fixed = lru_cache(maxsize=256)(_trace)


def _describe_with_numpy(step: Describe, images: np.ndarray, shape: Shape) -> np.ndarray:
    described = np.empty((len(images), *shape), np.float32)
    for row, image in enumerate(images):
        features = _call_with_numpy(step, image)
        if features.shape != shape:
            raise InputError(
                f"the features function {name_of(step.function)} returned shape {shape} for one image and "
                f"{features.shape} for another; return the same shape for all."
            )
        described[row] = features
    return described


def _call_with_numpy(step: Describe, image: np.ndarray) -> np.ndarray:
    purpose = (
        f"the features function {name_of(step.function)} should turn one image of shape {image.shape} into an array"
    )
    try:
        result = step.function(image.astype(np.float32), **step.keys)
        features = np.atleast_1d(np.asarray(result, np.float32))
    except Exception as error:
        raise InputError(f"{purpose}, but it failed: {type(error).__name__}: {error}") from error
    if result is None or not features.size:
        raise InputError(f"{purpose}, but it returned nothing.")
    return features
