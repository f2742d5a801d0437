"""The order in which an epoch meets its rows. It depends on the key and the number of real rows alone."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray, Scalar, UInt32

# On a CPU, XLA's sort is several times slower than counting up to about this many rows.
_MOST_COUNTED = 1024
_AT_ONCE = 16


def shuffled(key: PRNGKeyArray, length: int, real: Scalar, may_count: bool) -> Int[Array, " row"]:
    """A random order of the first `real` rows, and then the padding."""
    draws = jax.random.bits(key, (length,), jnp.uint32) >> 1
    draws = jnp.where(jnp.arange(length) < real, draws, jnp.uint32(2**31))
    if may_count and length <= _MOST_COUNTED:
        return argsort_by_counting(draws)
    return jnp.argsort(draws)


def argsort_by_counting(values: UInt32[Array, " row"]) -> Int[Array, " row"]:
    """A stable `argsort` of values below 2³² − 1: each one's rank is the count of those that go before it."""
    positions = jnp.arange(len(values), dtype=jnp.int32)
    padded = jnp.pad(values, (0, -len(values) % _AT_ONCE), constant_values=jnp.uint32(2**32 - 1))

    def count(ranks: Array, group: tuple[Array, Scalar]) -> tuple[Array, None]:
        others, first_position = group
        for offset in range(_AT_ONCE):
            is_earlier = first_position + offset < positions
            ranks += jnp.where(is_earlier, others[offset] <= values, others[offset] < values)
        return ranks, None

    ranks, _ = jax.lax.scan(count, jnp.zeros_like(positions), (padded.reshape(-1, _AT_ONCE), positions[::_AT_ONCE]))
    return jnp.zeros_like(positions).at[ranks].set(positions, unique_indices=True, mode="promise_in_bounds")
