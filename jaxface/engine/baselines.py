"""What any model should beat: the majority class, and the nearest neighbour on the raw inputs."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int8, Int32, Scalar

from jaxface import devices
from jaxface.data.splits import Fold
from jaxface.engine.jobs import Outcome
from jaxface.features.neighbors import nearest

# Products of bytes are exact, and several times quicker than those of floats once that repays compiling.
_WORTH_COMPILING = 4e9
_MOST_PIXELS = 2**15  # keeps every sum within 32 bits
_SHARED_ROWS = 1024


def baselines(x: np.ndarray, labels: np.ndarray, fold: Fold) -> Outcome:
    known, queries, train = labels[fold.train], x[fold.test], x[fold.train]
    if x.dtype == np.uint8 and x.shape[1] <= _MOST_PIXELS and queries.size * len(train) > _WORTH_COMPILING:
        neighbors = nearest_bytes(queries, train)
    else:
        neighbors = nearest(queries, train, 1)[:, 0]
    return {"baselines": np.stack([np.full(len(queries), np.bincount(known).argmax()), known[neighbors]])}


def nearest_bytes(queries: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The position of each query's nearest row. Repeating rows, which never win a tie, lets folds share a shape."""
    train = train[np.arange(len(train) + -len(train) % _SHARED_ROWS) % len(train)]
    queries, train = ((rows ^ 128).view(np.int8) for rows in (queries, train))
    norms = np.einsum("ij,ij->i", train, train, dtype=np.int32)
    return devices.map_rows(_nearest, (), queries, _transposed(train), norms, chunk=256)


_transposed = jax.jit(jnp.transpose)


def _nearest(query: Int8[Array, " pixel"], train: Int8[Array, "pixel row"], norms: Int32[Array, " row"]) -> Scalar:
    return (norms - 2 * jnp.matmul(query, train, preferred_element_type=jnp.int32)).argmin()
