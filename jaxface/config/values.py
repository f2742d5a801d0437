"""A function's arguments and the keys given → a checked value for each argument. Nothing here imports JAX."""

import inspect
from collections.abc import Mapping
from typing import Any, get_args

from jaxface.base.errors import InputError
from jaxface.config.axes import Drawn
from jaxface.interfaces.keys import Parameters, checked_value

Given = Mapping[str, Any]
# optax gives these no default that would show their type.
_REAL_KEYS = ("learning_rate", "momentum")


def fill(table: str, named: Parameters, given: Given, keeps_types: bool = False) -> dict[str, Any]:
    """A value for each argument: the one given, or else its default if that is a plain value.

    Args:
        table: what messages call the keys' table.
        named: the arguments.
        given: the keys that the sweep sets. Those that are no argument are passed over.
        keeps_types: whether 1 stays 1 where the default is a float, since scikit-learn tells 1 from 1.0.
    """
    keys = {}
    for name, parameter in named.items():
        if name in given:
            value = _typed(given[name], name, parameter, keeps_types)
            keys[name] = checked_value(f"{table}.{name}", parameter, value)
        elif parameter.default is inspect.Parameter.empty:
            raise InputError(f"{table}.{name} has no default; give it a value.")
        elif _is_plain(parameter.default):
            keys[name] = parameter.default
    return keys


def _typed(value: Any, name: str, parameter: inspect.Parameter, keeps_types: bool) -> Any:
    """A value in the type that its argument shows: 0 as 0.0, a drawn width as a whole number."""
    is_real = isinstance(parameter.default, float) or name in _REAL_KEYS
    if isinstance(value, Drawn):
        if is_real or _mentions(parameter.annotation, float):
            return float(value)
        if value.has_whole_bounds or _mentions(parameter.annotation, int):
            return round(value)
        return float(value)
    if type(value) is int and is_real and not keeps_types:
        return float(value)
    return _frozen(value)


def _mentions(annotation: Any, number_type: type) -> bool:
    if annotation is number_type or annotation == number_type.__name__:
        return True
    return any(_mentions(argument, number_type) for argument in get_args(annotation))


def _frozen(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    return value


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    is_nan = isinstance(value, float) and value != value
    return type(value) in (bool, int, float, str) and not is_nan
