"""Equinox modules as networks. Arrays of floats are trained; other arrays and `eqx.nn.State` are the state."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jaxtyping import Array, PRNGKeyArray

from jaxface.base.errors import InputError
from jaxface.networks.modules import Arrays, adapt, call_module, fill, name_leaves
from jaxface.networks.network import Network

try:
    import equinox as eqx
except ImportError:
    raise InputError("Network.from_equinox needs Equinox; install it with: pip install equinox") from None


class _Built(NamedTuple):
    """A module, and the `eqx.nn.State` of its stateful layers."""

    module: Any
    state: Any

    @property
    def is_stateful(self) -> bool:
        return bool(jax.tree.leaves(self.state))


def from_equinox(make: Callable[..., Any], flatten: bool) -> Network:
    if isinstance(make, eqx.Module):
        raise InputError("from_equinox needs a function, make(key, shape, outputs), so that each seed gets its module.")
    return adapt(make, flatten, init=_init, apply=_apply, assemble=_assemble)


def _init(build: Callable, key: PRNGKeyArray, shape: tuple[int, ...]) -> tuple[Arrays, Arrays | None]:
    module, state = _build(build, key)
    trained, others = eqx.partition(module, eqx.is_inexact_array)
    carried = name_leaves(_Built(eqx.filter(others, eqx.is_array), state))
    return name_leaves(trained), carried or None


def _apply(
    build: Callable, params: Arrays, carried: Arrays | None, x: Array, key: PRNGKeyArray, training: bool
) -> tuple[Array, Arrays | None]:
    built = _restore(build, params, carried, training)

    def one_example(example: Array, example_key: PRNGKeyArray) -> tuple[Array, Any]:
        if built.is_stateful:
            return call_module(built.module.__call__, example, built.state, training=training, key=example_key)
        return call_module(built.module.__call__, example, training=training, key=example_key), None

    batched = jax.vmap(one_example, out_axes=(0, None), axis_name=_batch_axis(built.module))
    outputs, state = batched(x, jax.random.split(key, len(x)))
    if carried is None:
        return outputs, None
    return outputs, carried | name_leaves(_Built(None, state))


def _assemble(build: Callable, params: Arrays, carried: Arrays | None) -> Any:
    built = _restore(build, params, carried, training=False)
    return tuple(built) if built.is_stateful else built.module


def _build(build: Callable, key: PRNGKeyArray) -> _Built:
    made = build(key=key)
    if isinstance(made, tuple) and len(made) == 2 and isinstance(made[1], eqx.nn.State):
        return _Built(*made)
    if not isinstance(made, eqx.Module):
        raise InputError(f"from_equinox's function returned a {type(made).__name__}; return an Equinox module.")
    return _Built(*eqx.nn.make_with_state(lambda: made)())


def _restore(build: Callable, params: Arrays, carried: Arrays | None, training: bool) -> _Built:
    skeleton = eqx.filter_eval_shape(lambda: _build(build, jax.random.key(0)))
    module, state = fill(skeleton, carried or {})
    return _Built(eqx.nn.inference_mode(fill(module, params), not training), state)


def _batch_axis(module: Any) -> Any:
    """The name by which the module's layers know the axis of examples."""

    def names_axis(node: Any) -> bool:
        return getattr(node, "axis_name", None) is not None

    names = {layer.axis_name for layer in jax.tree.leaves(module, is_leaf=names_axis) if names_axis(layer)}
    if len(names) > 1:
        raise InputError(f"the module's layers have the axis names {sorted(map(str, names))}; give them all one.")
    return names.pop() if names else "batch"
