"""Flax modules, Linen and NNX, as networks. Parameters are trained, and all other variables are the state."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxface.base.errors import InputError
from jaxface.networks.modules import MODES, Arrays, adapt, call_module, fill, mode_flags, name_leaves
from jaxface.networks.network import Network

try:
    from flax import linen
except ImportError:
    raise InputError("Network.from_flax needs Flax; install it with: pip install flax") from None

_NNX_MODULES: tuple[type, ...] = ()
with suppress(ImportError):  # NNX uses JAX's internals, so a new JAX can break it while Linen still works
    from flax import nnx

    _NNX_MODULES = (nnx.Module,)

# The fields that Linen gives every module.
_LINEN_FIELDS = ("parent", "name")


class _Split(NamedTuple):
    """An NNX module in pieces. Its streams of random numbers are in `others`, so each update draws new ones."""

    graph: Any
    params: Any
    others: Any


def from_flax(make: Callable[..., Any], flatten: bool) -> Network:
    if _is_module(make):
        raise InputError("from_flax needs a function that returns the module, such as lambda outputs: MLP(outputs).")
    reserved = ["rngs", *MODES]
    if isinstance(make, type) and issubclass(make, linen.Module):
        reserved += _LINEN_FIELDS
    if isinstance(make, type) and issubclass(make, _NNX_MODULES):
        make = _constructor(make)
    return adapt(make, flatten, init=_init, apply=_apply, assemble=_assemble, reserved=reserved)


def _constructor(kind: type) -> Callable:
    """An NNX class as a function with the signature of its `__init__`, which its metaclass hides."""
    function: Any = partial(kind)
    _, *arguments = inspect.signature(kind.__init__).parameters.values()  # type: ignore[misc]
    function.__signature__ = inspect.Signature(arguments)
    return function


def _init(build: Callable, key: PRNGKeyArray, shape: tuple[int, ...]) -> tuple[Arrays, Arrays | None]:
    split = _split(_build(build, key))
    if split is not None:
        return name_leaves(split.params), name_leaves(split.others) or None

    module = _linen_module(build, training=False)
    example = jnp.zeros((1, *shape), jnp.float32)
    variables = dict(module.init(key, example, method=_linen_method(key, training=False)))
    params = variables.pop("params", {})
    return params, variables or None


def _apply(
    build: Callable, params: Arrays, state: Arrays | None, x: Array, key: PRNGKeyArray, training: bool
) -> tuple[Array, Arrays | None]:
    skeleton = _skeleton(build)
    if skeleton is None:
        return _apply_linen(_linen_module(build, training), params, state, x, key, training)

    module = _merge(skeleton, params, state, training)
    outputs = call_module(module.__call__, x, training=training, key=key, rngs=nnx.Rngs(key))
    if state is None:
        return outputs, None
    after = name_leaves(_Split(*nnx.split(module, nnx.Param, ...)).others)
    return outputs, {name: after[name] for name in state}  # what the call has sown is left out


def _assemble(build: Callable, params: Arrays, state: Arrays | None) -> Any:
    skeleton = _skeleton(build)
    if skeleton is None:
        return {"params": params, **(state or {})}
    return _merge(skeleton, params, state, training=False)


def _build(build: Callable, key: PRNGKeyArray) -> Any:
    # A module may need a mode to be made. Any value serves, since the mode is set before each call.
    offered: dict[str, Any] = mode_flags(MODES, training=False)
    if _NNX_MODULES:
        offered["rngs"] = nnx.Rngs(key)
    module = build(key=key, **offered)
    if not _is_module(module):
        raise InputError(f"from_flax's function returned a {type(module).__name__}; return a Linen or NNX module.")
    return module


def _is_module(thing: Any) -> bool:
    return isinstance(thing, (linen.Module, *_NNX_MODULES))


def _split(module: Any) -> _Split | None:
    """None for a Linen module, which holds no arrays."""
    return _Split(*nnx.split(module, nnx.Param, ...)) if isinstance(module, _NNX_MODULES) else None


def _skeleton(build: Callable) -> _Split | None:
    return jax.eval_shape(lambda: _split(_build(build, jax.random.key(0))))


def _merge(skeleton: _Split, params: Arrays, state: Arrays | None, training: bool) -> Any:
    module = nnx.merge(skeleton.graph, fill(skeleton.params, params), fill(skeleton.others, state or {}))
    flags: dict[str, Any] = mode_flags(MODES.keys() - {"train"}, training)  # `train` is a method of every NNX module
    module.set_attributes(**flags, raise_if_not_found=False)
    return module


def _apply_linen(
    module: linen.Module, params: Arrays, state: Arrays | None, x: Array, key: PRNGKeyArray, training: bool
) -> tuple[Any, Any]:
    variables = {"params": params, **(state or {})}
    rngs = {"dropout": key, "params": jax.random.fold_in(key, 1)}  # a stream of any other name draws on `params`
    mutable = list(state or {}) if training else []
    outputs, changed = module.apply(variables, x, rngs=rngs, mutable=mutable, method=_linen_method(key, training))
    return outputs, dict(changed) if mutable else state


def _linen_method(key: PRNGKeyArray, training: bool) -> Callable:
    return lambda module, x: call_module(module.__call__, x, training=training, key=key)


def _linen_module(build: Callable, training: bool) -> linen.Module:
    """The module, with its mode set in its own fields and in those of the modules that they hold."""
    copies: dict[int, linen.Module] = {}  # a module that is held twice shares its parameters, so it is copied once

    def in_mode(value: Any) -> Any:
        if not isinstance(value, linen.Module):
            return value
        if id(value) not in copies:
            held = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
            changes = {name: jax.tree.map(in_mode, item) for name, item in held.items() if name not in _LINEN_FIELDS}
            changes.update(mode_flags(held, training))
            copies[id(value)] = value.clone(**changes)
        return copies[id(value)]

    return in_mode(_build(build, jax.random.key(0)))
