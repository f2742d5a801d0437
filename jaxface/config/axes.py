"""A variant's keys → its axes. Lists are crossed, those named in `together` are zipped, and ranges are sampled."""

import itertools
import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxface.base.errors import InputError, brief, suggest
from jaxface.interfaces.keys import identity

DISTRIBUTIONS = ("loguniform", "uniform")
# The values that move together along one axis, for each of its steps.
Axis = list[dict[str, Any]]
_DIGITS = 4


class Drawn(float):
    """A sampled value. Where its key's type is unknown, it is rounded if its bounds were whole."""

    has_whole_bounds = False


def is_range(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)) in DISTRIBUTIONS


def has_ranges(*tables: Mapping[str, Any]) -> bool:
    return any(is_range(value) for table in tables for value in table.values())


def make_axes(keys: Mapping[str, Any], together: list, samples: int | None, seed: int) -> list[Axis]:
    """`together` is one list of keys to zip, or several such lists. All ranges are drawn `samples` times at once."""
    for key, value in keys.items():
        _check_value(key, value)
    zipped = {key: group for group in _groups(together, keys) for key in group}
    ranges = [key for key, value in keys.items() if is_range(value)]
    if ranges and samples is None:
        raise InputError(f"{ranges[0]} is a range to draw from; put the number of draws at the top: samples = 64.")

    axes = []
    for key, value in keys.items():
        if key in ranges:
            if key == ranges[0]:
                axes.append(_zip({name: _draw(name, keys[name], samples or 0, seed) for name in ranges}))
        elif key in zipped:
            if key == zipped[key][0]:
                axes.append(_zip({name: keys[name] for name in zipped[key]}))
        else:
            values = value if isinstance(value, list) else [value]
            distinct = {identity(item): item for item in values}
            axes.append([{key: item} for item in distinct.values()])
    return axes


def size(axes: list[Axis]) -> int:
    return math.prod(map(len, axes))


def points(axes: list[Axis]) -> Iterator[dict[str, Any]]:
    for steps in itertools.product(*axes):
        yield {key: value for step in steps for key, value in step.items()}


def check_together(together: Any, given: Mapping[str, Any]) -> None:
    """`given` has every key of an axis table that the sweep sets, in any variant."""
    named = []
    for group in _as_groups(together):
        if not isinstance(group, list) or not all(isinstance(key, str) for key in group):
            example = '["train.learning_rate", "train.momentum"]'
            raise InputError(f"together = {brief(together)}, but it should list keys, such as {example}.")
        if len(group) == 1:
            raise InputError(f"together names {group[0]!r} alone; list two or more keys, each in its own quotes.")
        named += group
    for key in named:
        if key not in given:
            raise InputError(f"together names {key}, which is no axis of the sweep; {suggest(key, given)}")
        if named.count(key) > 1:
            raise InputError(f"together names {key} twice; put it in one list, once.")


def _as_groups(together: Any) -> list:
    if isinstance(together, list) and together and isinstance(together[0], list):
        return together
    return [together]


def _groups(together: list, keys: Mapping[str, Any]) -> list[list[str]]:
    """The keys to zip in this variant, which may have given some of them one value of its own."""
    groups = []
    for group in _as_groups(together):
        lists = [key for key in group if isinstance(keys.get(key), list)]
        ranges = [key for key in group if is_range(keys.get(key))]
        if lists and ranges:
            raise InputError(f"together cannot pair the range {ranges[0]} with the list {lists[0]}; list its values.")
        groups.append(lists)
    return groups


def _check_value(key: str, value: Any) -> None:
    if isinstance(value, list):
        if not value:
            raise InputError(f"{key} = [] leaves nothing to run; give it a value.")
        if any(map(is_range, value)):
            raise InputError(f"{key} has a range inside a list; give it the range alone, or use two variants.")
    elif isinstance(value, dict) and not is_range(value):
        if any(name in DISTRIBUTIONS for name in value):
            raise InputError(f"{key} = {brief(value)}, but a range has one entry, such as {{ uniform = [0, 1] }}.")
        if len(value) == 1 and _is_pair_of_numbers(*value.values()):
            (name,) = value
            raise InputError(f"{key} is to be drawn from {name}, which is unknown; {suggest(name, DISTRIBUTIONS)}")


def _is_pair_of_numbers(bounds: Any) -> bool:
    return isinstance(bounds, list) and len(bounds) == 2 and all(type(end) in (int, float) for end in bounds)


def _zip(columns: Mapping[str, list]) -> Axis:
    if len({len(values) for values in columns.values()}) > 1:
        lengths = " and ".join(f"{key} has {len(values)}" for key, values in columns.items())
        raise InputError(f"the keys of together need equally many values, but {lengths}.")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _draw(key: str, spec: dict, count: int, seed: int) -> list[Drawn]:
    """Each key has a stream of its own, so that more samples or another key leave the earlier draws alone."""
    ((distribution, bounds),) = spec.items()
    is_logarithmic = distribution == "loguniform"
    least = 0 if is_logarithmic else -math.inf
    if not _is_pair_of_numbers(bounds) or not least < bounds[0] < bounds[1] < math.inf:
        above = ", both above 0" if is_logarithmic else ""
        raise InputError(f"{key} has {distribution} = {brief(bounds)}, but it should be [low, high]{above}.")
    low, high = bounds
    shares = np.random.default_rng([seed, zlib.crc32(key.encode())]).random(count)
    values = low * (high / low) ** shares if is_logarithmic else low + (high - low) * shares

    has_whole_bounds = type(low) is int and type(high) is int and high > 1
    draws = []
    for value in values.tolist():
        rounded = float(f"{value:.{_DIGITS}g}")  # so that a table can show it whole
        draw = Drawn(rounded if low < rounded < high else value)
        draw.has_whole_bounds = has_whole_bounds
        draws.append(draw)
    return draws
