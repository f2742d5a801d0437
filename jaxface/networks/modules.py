"""What the adapters for libraries of modules share.

The loop carries a module's arrays alone. All else, its skeleton, is made again whenever `apply` is traced, so that
it follows any change to the user's code.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
from jaxtyping import PyTree

from jaxface.base.errors import InputError, brief
from jaxface.interfaces.keys import call_named, name_of, parameters
from jaxface.networks.network import RESERVED, Network

Arrays = dict[str, Any]
# The names by which a module may be told its mode, and the value of each during an update.
MODES = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "inference": False,
    "use_running_average": False,
}


def mode_flags(names: Iterable[str], training: bool) -> dict[str, bool]:
    """A value for each of these names that tells a module its mode."""
    return {name: MODES[name] == training for name in names if name in MODES}


def call_module(function: Callable, *arguments: Any, training: bool, **offered: Any) -> Any:
    """Call a module with its mode, and with whatever else it names."""
    return call_named(function, *arguments, **mode_flags(MODES, training), **offered)


def name_leaves(tree: PyTree) -> Arrays:
    """A tree's leaves by their paths, such as `layers.0.weight`."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def fill(skeleton: PyTree, arrays: Mapping[str, Any]) -> PyTree:
    """The skeleton, with these arrays in the places that `name_leaves` named."""
    return jax.tree.map_with_path(lambda path, leaf: arrays.get(_name(path), leaf), skeleton)


def adapt(
    make: Callable, flatten: bool, *, init: Callable, apply: Callable, assemble: Callable, reserved: Iterable[str] = ()
) -> Network:
    """A network whose keys are those of `make`.

    Args:
        make: the user's function, which returns a module.
        flatten: as for `Network`.
        init: `init(build, key, shape)` → `(params, state)`, where `build(key=...)` calls `make`.
        apply: `apply(build, params, state, x, key, training)` → `(outputs, state)`.
        assemble: `assemble(build, params, state)` → what `get_params` returns.
        reserved: the arguments of `make` that are no keys of `[model]`.
    """
    if not callable(make):
        raise InputError(f"make should be a function that returns a module, but it is {brief(make)}.")

    def builder(shape: tuple[int, ...], outputs: int, keys: Mapping[str, Any]) -> Callable:
        # A traced number in a module would pass for a parameter. `float` refuses it, which makes that key static.
        static = {name: float(value) if isinstance(value, jax.core.Tracer) else value for name, value in keys.items()}
        return lambda **random: call_named(make, shape=shape, outputs=outputs, **static, **random)

    def init_network(key: Any, shape: tuple[int, ...], outputs: int, **keys: Any) -> Any:
        return init(builder(shape, outputs, keys), key, shape)

    def apply_network(
        params: Any, state: Any, x: Any, /, key: Any, training: bool, shape: tuple[int, ...], outputs: int, **keys: Any
    ) -> Any:
        return apply(builder(shape, outputs, keys), params, state, x, key, training)

    def assemble_network(params: Any, state: Any, /, shape: tuple[int, ...], outputs: int, **keys: Any) -> Any:
        return assemble(builder(shape, outputs, keys), params, state)

    keys = parameters(make, reserved=(*RESERVED, *reserved)).values()
    for function in (init_network, apply_network, assemble_network):
        _declare(function, name_of(make), keys)
    return Network(init_network, apply_network, stateful=True, flatten=flatten, assemble=assemble_network)


def _declare(function: Any, name: str, keys: Iterable[inspect.Parameter]) -> None:
    """Give a function the name that messages should use, and a signature with `keys` in place of its `**keys`."""
    *fixed, _ = inspect.signature(function).parameters.values()
    by_name = [key.replace(kind=inspect.Parameter.KEYWORD_ONLY) for key in keys]
    function.__signature__ = inspect.Signature([*fixed, *by_name])
    function.__name__ = name


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
