"""What any model should beat: the majority class or the mean, and the nearest neighbour on the raw inputs."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int8, Int32, Scalar

from jaxface.compute import devices
from jaxface.estimators.neighbors import Neighbors, votes
from jaxface.interfaces.estimator import Estimator
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.task import Task

# Products of bytes are exact, and several times quicker than those of floats once that repays compiling.
_WORTH_COMPILING = 4e9
_MOST_PIXELS = 2**15  # keeps every sum within 32 bits
_SHARED_ROWS = 1024


@dataclass(frozen=True)
class Constant(Estimator):
    """The same scores for every example: each class's share of the training rows, or their mean values."""

    is_thread_safe: ClassVar[bool] = True

    def fit(self, train: Examples, task: Task, seed: int) -> dict[str, np.ndarray]:
        if task.is_regression:
            return {"scores": train.y.mean(axis=0)}
        return {"scores": np.bincount(train.y, minlength=task.outputs) / len(train.y)}

    def predict(self, params: dict[str, np.ndarray], x: np.ndarray, task: Task) -> np.ndarray:
        return np.broadcast_to(params["scores"], (len(x), task.outputs))


@dataclass(frozen=True)
class RawNeighbor(Neighbors):
    """The nearest neighbour, with a fast path for grey levels."""

    def predict(self, params: dict[str, np.ndarray], x: np.ndarray, task: Task) -> np.ndarray:
        train = params["features"]
        if x.dtype == np.uint8 and x.shape[1] <= _MOST_PIXELS and x.size * len(train) > _WORTH_COMPILING:
            return votes(params["labels"][nearest_bytes(x, train)][:, None], task)
        return super().predict(params, x, task)


def baselines_for(task: Task) -> dict[str, Estimator]:
    return {"training mean" if task.is_regression else "majority class": Constant(), "nearest neighbour": RawNeighbor()}


def nearest_bytes(queries: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The position of each query's nearest row. Repeating rows, which never win a tie, lets folds share a shape."""
    train = train[np.arange(len(train) + -len(train) % _SHARED_ROWS) % len(train)]
    queries, train = ((rows ^ 128).view(np.int8) for rows in (queries, train))
    norms = np.einsum("ij,ij->i", train, train, dtype=np.int32)
    return devices.map_rows(_nearest, (), queries, _transposed(train), norms, chunk=256)


_transposed = jax.jit(jnp.transpose)


def _nearest(query: Int8[Array, " pixel"], train: Int8[Array, "pixel row"], norms: Int32[Array, " row"]) -> Scalar:
    return (norms - 2 * jnp.matmul(query, train, preferred_element_type=jnp.int32)).argmin()
