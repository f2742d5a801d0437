"""A variant's keys → its axes. Lists are crossed, those named in `together` are zipped, and ranges are sampled."""

import itertools
import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxface.errors import InputError, brief, suggest
from jaxface.interfaces.keys import identity

DISTRIBUTIONS = ("loguniform", "uniform")
# The values that move together along one axis, for each of its steps.
Axis = list[dict[str, Any]]
_DIGITS = 4


class Drawn(float):
    """A sampled value. It is rounded if its key takes whole numbers and its bounds were whole."""

    has_whole_bounds = False


def is_range(value: Any) -> bool:
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)) in DISTRIBUTIONS


def make_axes(keys: Mapping[str, Any], together: list, samples: int | None, seed: int) -> list[Axis]:
    """`together` is one list of keys to zip, or several such lists. All ranges are drawn `samples` times at once."""
    for key, value in keys.items():
        if isinstance(value, list) and not value:
            raise InputError(f"{key} = [] leaves nothing to run; give it a value.")
    zipped = {key: group for group in _groups(together, keys) for key in group}
    ranges = [key for key, value in keys.items() if is_range(value)]
    if ranges and samples is None:
        raise InputError(f"{ranges[0]} is a range to draw from; say how often with samples = 64, say, at the top.")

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
            axes.append([{key: item} for item in {identity(item): item for item in values}.values()])
    return axes


def size(axes: list[Axis]) -> int:
    return math.prod(map(len, axes))


def points(axes: list[Axis]) -> Iterator[dict[str, Any]]:
    for steps in itertools.product(*axes):
        yield {key: value for step in steps for key, value in step.items()}


def _groups(together: list, keys: Mapping[str, Any]) -> list[list[str]]:
    """The keys to zip in this variant, which may have given some of them one value of its own."""
    groups = together if together and isinstance(together[0], list) else [together]
    named = [key for group in groups for key in group]
    if len(set(named)) < len(named):
        raise InputError("together names a key twice; put it in one list.")
    return [[key for key in group if isinstance(keys.get(key), list)] for group in groups]


def check_together(together: Any, given: Mapping[str, Any]) -> None:
    groups = together if isinstance(together, list) and together and isinstance(together[0], list) else [together]
    for group in groups:
        if not isinstance(group, list) or not all(isinstance(key, str) for key in group):
            raise InputError(f'together = {brief(together)}, but it should list keys, such as ["train.momentum", …].')
        for key in group:
            if key not in given:
                raise InputError(f"together names {key}, which the sweep does not set; {suggest(key, given)}")


def _zip(columns: Mapping[str, list]) -> Axis:
    if len({len(values) for values in columns.values()}) > 1:
        lengths = " and ".join(f"{key} has {len(values)}" for key, values in columns.items())
        raise InputError(f"the keys of together need equally many values, but {lengths}.")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _draw(key: str, spec: dict, count: int, seed: int) -> list[Drawn]:
    """Each key has a stream of its own, so that more samples or another key leave the earlier draws alone."""
    ((distribution, bounds),) = spec.items()
    are_numbers = isinstance(bounds, list) and len(bounds) == 2 and all(type(end) in (int, float) for end in bounds)
    least = 0 if distribution == "loguniform" else -math.inf
    if not are_numbers or not least < bounds[0] < bounds[1] < math.inf:
        above = ", both above 0" if distribution == "loguniform" else ""
        raise InputError(f"{key} has {distribution} = {brief(bounds)}, but it should be [low, high]{above}.")
    low, high = bounds
    shares = np.random.default_rng([seed, zlib.crc32(key.encode())]).random(count)
    values = low * (high / low) ** shares if distribution == "loguniform" else low + (high - low) * shares
    drawn = []
    for value in values.tolist():
        rounded = float(f"{value:.{_DIGITS}g}")
        drawn.append(Drawn(rounded if low < rounded < high else value))
        drawn[-1].has_whole_bounds = type(low) is int and type(high) is int and high > 1
    return drawn
