"""Optimisers as optax transforms. Their numbers may be traced, so one program serves a whole grid."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PyTree, Scalar
from optax import GradientTransformationExtraArgs as Transform

from jaxface.interfaces.keys import Flag, NonNegative, Positive, Share, parameters

Schedule = Literal["constant", "linear", "cosine", "exponential"]
# The share of the rate that is left, against the share of the decay's updates that have been made.
_DECAYS: dict[str, Callable[[Scalar], Any]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + jnp.cos(jnp.pi * done)) / 2,
    "exponential": lambda done: 0.01**done,
}


def scheduled(rate: Scalar, schedule: str, warmup: Scalar, updates: Scalar) -> optax.Schedule:
    """A rate that rises from 0 over the share `warmup` of the updates, and decays over the rest."""
    rising = warmup * updates

    def rate_at(count: Any) -> Scalar:
        count = jnp.float32(count)
        decayed = _DECAYS[schedule]((count - rising) / jnp.maximum(updates - rising, 1))
        return rate * jnp.where(count < rising, count / jnp.maximum(rising, 1e-9), decayed)

    return rate_at


def gdm(learning_rate: Positive = 0.3, momentum: Share = 0.6, weight_decay: NonNegative = 0.0) -> Transform:
    """Gradient descent with momentum, as MATLAB's traingdm.

    For gradients g and parameters θ: v₀ = g₀, vₜ = m·vₜ₋₁ + (1 − m)·gₜ, θ ← θ − lr·vₜ.

    Args:
        learning_rate: lr, or an optax schedule.
        momentum: m. With 0 this is plain gradient descent.
        weight_decay: the multiple of θ that is added to g.

    Returns:
        An optax transform.

    Example:
        >>> optimizer = jaxface.gdm(learning_rate=0.5)
        >>> params = jnp.array([1.0, -2.0])
        >>> grads = jnp.array([2.0, -4.0])
        >>> updates, state = optimizer.update(grads, optimizer.init(params), params)
        >>> updates.tolist()
        [-1.0, 2.0]
    """

    def init(params: PyTree) -> tuple[PyTree, Scalar]:
        return optax.tree.zeros_like(params), jnp.float32(0)

    def update(grads: PyTree, state: tuple[PyTree, Scalar], params: PyTree = None) -> tuple[PyTree, Any]:
        velocity, memory = state
        velocity = jax.tree.map(lambda v, g: memory * v + (1 - memory) * g, velocity, grads)
        return velocity, (velocity, jnp.float32(momentum))

    average = optax.GradientTransformation(init, update)
    return _decayed(weight_decay, average, optax.scale_by_learning_rate(learning_rate))


_MAX_LOSS_RATIO = 1.04
_RATE_GROWTH = 1.05
_RATE_CUT = 0.7


class GdxState(NamedTuple):
    step: PyTree
    rate: Scalar
    memory: Scalar


def gdx(learning_rate: Positive = 0.01, momentum: Share = 0.9, weight_decay: NonNegative = 0.0) -> Transform:
    """Gradient descent with momentum and an adaptive rate, as MATLAB's traingdx.

    For gradients g, it tries the step Δ = m·Δ − (1 − m)·lr·g. If the loss falls, lr grows by 5%. If the loss rises by
    more than 4%, the step is refused and lr is cut by 30%.

    `update` needs the loss as `value` and the function that gave it as `value_fn`, as optax's line searches do.

    Args:
        learning_rate: the first lr.
        momentum: m.
        weight_decay: the multiple of the parameters that is added to g.

    Returns:
        An optax transform.

    Example:
        >>> def loss(params):
        ...     return jnp.sum(params**2)
        >>> optimizer = jaxface.gdx(learning_rate=0.25)
        >>> params = jnp.array([1.0, -2.0])
        >>> value, grads = jax.value_and_grad(loss)(params)
        >>> updates, state = optimizer.update(grads, optimizer.init(params), params, value=value, value_fn=loss)
        >>> updates.tolist()
        [-0.5, 1.0]
    """

    def init(params: PyTree) -> GdxState:
        return GdxState(optax.tree.zeros_like(params), jnp.float32(learning_rate), jnp.float32(0))

    def update(grads: PyTree, state: GdxState, params: PyTree, *, value: Scalar, value_fn: Callable, **_: Any) -> Any:
        step, rate, memory = state
        step = jax.tree.map(lambda s, g: memory * s - (1 - memory) * rate * g, step, grads)
        trial = value_fn(optax.apply_updates(params, step))
        accepted = trial <= _MAX_LOSS_RATIO * value
        rate *= jnp.where(accepted, jnp.where(trial < value, _RATE_GROWTH, 1.0), _RATE_CUT)
        step = jax.tree.map(lambda s: jnp.where(accepted, s, 0), step)
        # After a refusal the gradient is unchanged, so forgetting Δ is the same as setting it to −lr·g.
        return step, GdxState(step, rate, jnp.where(accepted, jnp.float32(momentum), 0))

    return _decayed(weight_decay, Transform(init, update))


class RpropState(NamedTuple):
    steps: PyTree
    signs: PyTree
    started: Scalar


def rprop(weight_decay: NonNegative = 0.0) -> Transform:
    """Resilient backpropagation, as MATLAB's trainrp.

    Each parameter has a step of its own. It grows 1.2-fold while the gradient keeps its sign, and halves when the sign
    changes. The size of the gradient plays no part.

    `optax.rprop` differs: it returns each update one step late.

    Args:
        weight_decay: the multiple of the parameters that is added to the gradient.

    Returns:
        An optax transform.

    Example:
        >>> optimizer = jaxface.rprop()
        >>> params = jnp.array([1.0, -2.0])
        >>> grads = jnp.array([0.001, -1000.0])
        >>> updates, state = optimizer.update(grads, optimizer.init(params), params)
        >>> [round(update, 3) for update in updates.tolist()]
        [-0.084, 0.084]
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
    learning_rate: Positive = 0.1, momentum: Share = 0.6, weight_decay: NonNegative = 0.0, nesterov: Flag = False
) -> Transform:
    """Classic or Nesterov momentum."""
    return _decayed(weight_decay, optax.sgd(learning_rate, momentum, nesterov))


def adam(learning_rate: Positive = 1e-3, weight_decay: NonNegative = 0.0) -> Transform:
    """Adam with decoupled weight decay."""
    return optax.adamw(learning_rate, weight_decay=weight_decay)


def is_linear(factory: Callable) -> bool:
    """Whether an optimiser's updates are known to be sums of past gradients and weights, as the Gram form needs."""
    return getattr(factory, "func", factory) in (gdm, gdx, sgd, optax.sgd)


def is_elementwise(factory: Callable) -> bool:
    """Whether an optimiser is known to treat each weight alone, so that a matrix may be kept transposed."""
    known = adam, rprop, optax.adam, optax.adamw, optax.adagrad, optax.lion, optax.nadam, optax.radam, optax.rmsprop
    return is_linear(factory) or getattr(factory, "func", factory) in known


def takes_schedule(factory: Callable) -> bool:
    return factory is not gdx and "learning_rate" in parameters(factory)


def _decayed(weight_decay: float, *transforms: optax.GradientTransformation) -> Transform:
    if isinstance(weight_decay, int | float) and weight_decay == 0:  # `update` then needs no parameters
        return optax.chain(*transforms)
    return optax.chain(optax.add_decayed_weights(weight_decay), *transforms)
