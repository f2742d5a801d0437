"""Optimisers as optax transforms. Their numbers may be traced, so one program serves a whole grid."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PyTree, Scalar
from optax import GradientTransformationExtraArgs as Transform

# The share of the rate that is left, against the share of the updates that have been made.
SCHEDULES: dict[str, Callable[[Scalar], Scalar]] = {
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + jnp.cos(jnp.pi * done)) / 2,
    "exponential": lambda done: 0.01**done,
}


def scheduled(rate: Scalar, schedule: str | None, updates: Scalar) -> optax.ScalarOrSchedule:
    if schedule not in SCHEDULES:
        return rate
    return lambda count: rate * SCHEDULES[schedule](jnp.float32(count) / jnp.maximum(updates, 1))


def gdm(learning_rate: optax.ScalarOrSchedule, momentum: Scalar, weight_decay: Scalar) -> Transform:
    """MATLAB's traingdm: v₀ = g₀, vₜ = m·vₜ₋₁ + (1 − m)·gₜ, θ ← θ − lr·vₜ."""

    def init(params: PyTree) -> tuple[PyTree, Scalar]:
        return optax.tree.zeros_like(params), jnp.float32(0)

    def update(grads: PyTree, state: tuple[PyTree, Scalar], params: PyTree = None) -> tuple[PyTree, Any]:
        velocity, memory = state
        velocity = jax.tree.map(lambda v, g: memory * v + (1 - memory) * g, velocity, grads)
        return velocity, (velocity, jnp.float32(momentum))

    average = optax.GradientTransformation(init, update)
    return _decayed(weight_decay, average, optax.scale_by_learning_rate(learning_rate))


class GdxState(NamedTuple):
    step: PyTree
    rate: Scalar
    memory: Scalar


def gdx(learning_rate: Scalar, momentum: Scalar, weight_decay: Scalar) -> Transform:
    """MATLAB's traingdx: try Δ = m·Δ − (1 − m)·lr·g, and adapt lr to what that does to the loss.

    `update` needs the loss as `value` and the function that gave it as `value_fn`, as optax's line searches do.
    """

    def init(params: PyTree) -> GdxState:
        return GdxState(optax.tree.zeros_like(params), jnp.float32(learning_rate), jnp.float32(0))

    def update(grads: PyTree, state: GdxState, params: PyTree, *, value: Scalar, value_fn: Callable, **_: Any) -> Any:
        step, rate, memory = state
        step = jax.tree.map(lambda s, g: memory * s - (1 - memory) * rate * g, step, grads)
        trial = value_fn(optax.apply_updates(params, step))
        accepted = trial <= 1.04 * value
        rate *= jnp.where(accepted, jnp.where(trial < value, 1.05, 1.0), 0.7)
        step = jax.tree.map(lambda s: jnp.where(accepted, s, 0), step)
        # After a refusal the gradient is unchanged, so forgetting Δ is the same as setting it to −lr·g.
        return step, GdxState(step, rate, jnp.where(accepted, jnp.float32(momentum), 0))

    return _decayed(weight_decay, Transform(init, update))


class RpropState(NamedTuple):
    steps: PyTree
    signs: PyTree
    started: Scalar


def rprop(weight_decay: Scalar) -> Transform:
    """MATLAB's trainrp: each parameter's step grows by 1.2 while its gradient keeps its sign, else halves.

    `optax.rprop` differs: it returns each update one step late.
    """

    def init(params: PyTree) -> RpropState:
        return RpropState(optax.tree.full_like(params, 0.07), optax.tree.zeros_like(params), jnp.bool(False))

    def update(grads: PyTree, state: RpropState, params: PyTree = None) -> tuple[PyTree, RpropState]:
        def resize(step: Any, sign: Any, before: Any) -> Any:
            agreement = sign * jnp.where(state.started, before, sign)
            return jnp.minimum(step * jnp.where(agreement > 0, 1.2, jnp.where(agreement < 0, 0.5, 1.0)), 50)

        signs = jax.tree.map(jnp.sign, grads)
        steps = jax.tree.map(resize, state.steps, signs, state.signs)
        return jax.tree.map(lambda step, sign: -step * sign, steps, signs), RpropState(steps, signs, jnp.bool(True))

    return _decayed(weight_decay, optax.GradientTransformation(init, update))


def sgd(
    learning_rate: optax.ScalarOrSchedule, momentum: Scalar, weight_decay: Scalar, nesterov: bool = False
) -> Transform:
    """Classic or Nesterov momentum."""
    return _decayed(weight_decay, optax.sgd(learning_rate, momentum, nesterov))


def adam(learning_rate: optax.ScalarOrSchedule, weight_decay: Scalar) -> Transform:
    """Adam with decoupled weight decay."""
    return optax.adamw(learning_rate, weight_decay=weight_decay)


def _decayed(weight_decay: Scalar, *transforms: optax.GradientTransformation) -> Transform:
    return optax.chain(optax.add_decayed_weights(weight_decay), *transforms)
