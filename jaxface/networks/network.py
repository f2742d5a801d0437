"""A network, as two pure functions."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from jaxface.base.errors import InputError, brief
from jaxface.interfaces.keys import Parameters, name_of, parameters

# What jaxface itself passes to a function that names it.
RESERVED = ("key", "training", "shape", "outputs", "input_range", "active_units")


@dataclass(frozen=True, eq=False)
class Network:
    """A model that is trained by gradient descent. Each function gets the keys of `[model]` that it names.

    Args:
        init: `init(key, shape, outputs)` → parameters. `shape` is that of one example. If it names
            `input_range`, that has each input's lowest and highest training value.
        apply: `apply(params, x)` → (example, output) for a batch. If it names `key` it gets a fresh one for each
            update, and if it names `training` that is true for updates alone.
        stateful: `init` returns `(params, state)`, and `apply(params, state, x)` returns `(outputs, state)`.
            Only updates change the state.
        flatten: whether `x` is (example, feature), or keeps the image's or the map's shape.
        name: what tables call it.
        logistic_under_mse: whether its outputs pass through the logistic function when classes are trained by `mse`.
        padded_key: a key whose value is a tuple of widths. Networks with one width then share a program: both
            functions take `active_units`, and keep the further units at zero.
        assemble: `assemble(params, state)` → what `get_params` returns, such as a library's module.

    Example:
        >>> def init(key, shape, outputs):
        ...     return jnp.zeros((shape[0], outputs))
        >>> def apply(weights, x):
        ...     return x @ weights
        >>> network = jaxface.Network(init, apply, name="softmax")
        >>> sweep = {"seeds": 1, "image": {"height": 15, "width": 16}, "split.folds": 2, "train.epochs": 20}
        >>> trained = jaxface.run({**sweep, "model.kind": network}, faces, keep_params=True)
        >>> jaxface.get_params(trained, setting=0, fold=0).shape  # (seed, feature, class)
        (1, 240, 4)
    """

    init: Callable[..., Any]
    apply: Callable[..., Any]
    _: KW_ONLY
    stateful: bool = False
    flatten: bool = True
    name: str = ""
    logistic_under_mse: bool = False
    padded_key: str | None = None
    assemble: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        for role, function in (("init", self.init), ("apply", self.apply)):
            if not callable(function):
                raise InputError(f"a Network's {role} should be a function, but it is {brief(function)}.")

    @property
    def title(self) -> str:
        return self.name or name_of(self.apply)

    @property
    def keys(self) -> Parameters:
        """The keys of `[model]` that either function names."""
        of_init = parameters(self.init, skip=3, reserved=RESERVED)
        of_apply = parameters(self.apply, skip=2 + self.stateful, reserved=RESERVED)
        return of_apply | of_init

    @staticmethod
    def from_equinox(make: Callable[..., Any], *, flatten: bool = True) -> "Network":
        """The network of the Equinox module that `make` returns. The module is called on one example at a time.

        Args:
            make: a function that returns the module, or the module's class. It gets whichever of `key`, `shape`,
                `outputs` and the keys of `[model]` it names.
            flatten: whether an example is a row of features, or keeps the image's or the map's shape.

        Returns:
            A `Network`, to give as `model.kind`.

        Example:
            >>> import equinox as eqx
            >>> def make(key, shape, outputs, width=32):
            ...     return eqx.nn.MLP(shape[0], outputs, width, depth=1, key=key)
            >>> network = jaxface.Network.from_equinox(make)
            >>> list(network.keys)  # what a sweep may set in [model]
            ['width']
        """
        from jaxface.networks.equinox import from_equinox

        return from_equinox(make, flatten)

    @staticmethod
    def from_flax(make: Callable[..., Any], *, flatten: bool = True) -> "Network":
        """The network of the Flax module, Linen or NNX, that `make` returns. The module is called on a batch.

        Args:
            make: a function that returns the module, or the module's class. It gets whichever of `key`, `shape`,
                `outputs` and the keys of `[model]` it names, and for NNX also `rngs`.
            flatten: whether an example is a row of features, or keeps the image's or the map's shape.

        Returns:
            A `Network`, to give as `model.kind`.

        Example:
            >>> from flax import linen
            >>> def make(outputs, width=32):
            ...     return linen.Sequential([linen.Dense(width), linen.relu, linen.Dense(outputs)])
            >>> network = jaxface.Network.from_flax(make)
            >>> list(network.keys)  # what a sweep may set in [model]
            ['width']
        """
        from jaxface.networks.flax import from_flax

        return from_flax(make, flatten)
