"""The keys of a sweep. A kind is a function, and its keys are its arguments.

A signature therefore gives each key's name and default, and the types below give its range.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

import pydantic
from pydantic import BeforeValidator, Field

from jaxface.base.errors import InputError, brief, suggest

MAX_EPOCHS = 10_000_000
MAX_SIDE = 4096
_SCALARS = frozenset((bool, int, float, str))
Parameters = Mapping[str, inspect.Parameter]


def _no_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def as_tuple(value: Any) -> tuple:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _as_texts(value: Any) -> tuple[str, ...]:
    return tuple(str(item) for item in as_tuple(value))


Flag = Annotated[bool, Field()]
Whole = Annotated[int, BeforeValidator(_no_booleans)]
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_no_booleans)]
Count = Annotated[Whole, Field(ge=1, le=1_000_000)]
Side = Annotated[Whole, Field(ge=1, le=MAX_SIDE)]
Epochs = Annotated[Whole, Field(ge=0, le=MAX_EPOCHS)]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(gt=0, lt=1)]
Share = Annotated[Real, Field(ge=0, lt=1)]
Sizes = Annotated[tuple[Count, ...], Field(min_length=1), BeforeValidator(as_tuple)]
Texts = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_as_texts)]


class Keys(Mapping[str, Any]):
    """Keys and their values, frozen so that they can be compared and hashed. `1` and `1.0` differ."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values = dict(values or {})
        self._identity = frozenset((name, identity(value)) for name, value in self._values.items())

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Keys) and self._identity == other._identity

    def __or__(self, other: Mapping[str, Any]) -> "Keys":
        return Keys(self._values | dict(other))

    def __repr__(self) -> str:
        return f"Keys({dict(sorted(self._values.items()))})"

    def __reduce__(self) -> tuple:
        return Keys, (self._values,)

    def without(self, names: Iterable[str]) -> "Keys":
        dropped = set(names)
        return Keys({name: value for name, value in self._values.items() if name not in dropped})

    def under(self, table: str) -> dict[str, Any]:
        """The dotted keys of one table, without its name."""
        prefix = f"{table}."
        return {name.removeprefix(prefix): value for name, value in self._values.items() if name.startswith(prefix)}


def identity(value: Any) -> Any:
    """Something hashable that stands for a value. One that cannot be hashed is equal only to itself."""
    if type(value) in _SCALARS:
        return type(value), value
    if isinstance(value, tuple | list):
        return tuple(map(identity, value))
    if isinstance(value, dict):
        return Keys(value)
    try:
        hash(value)
    except TypeError:
        return type(value), id(value)
    return type(value), value


class Options(pydantic.BaseModel):
    """A table that has no kind and no axes, such as `[data]`."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        """Validate `values`, and word any fault as the key, its value and the remedy."""
        try:
            return cls(**values)
        except pydantic.ValidationError as invalid:
            error = invalid.errors()[0]
        key = str(error["loc"][0])
        name = f"{cls.model_config['title']}.{key}" if cls.model_config.get("title") else key
        if error["type"] == "extra_forbidden":
            raise InputError(f"unknown key {name}; {suggest(key, cls.model_fields)}")
        raise _invalid(name, values[key], error["msg"])


def parameters(function: Callable, skip: int = 0, reserved: Iterable[str] = ()) -> dict[str, inspect.Parameter]:
    """The arguments that a function names, but for the first `skip` and those that jaxface itself passes."""
    try:
        listed = list(inspect.signature(function).parameters.values())[skip:]
    except (TypeError, ValueError):
        return {}
    by_name = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {item.name: item for item in listed if item.kind in by_name and item.name not in reserved}


def call_named(function: Callable, /, *arguments: Any, **offered: Any) -> Any:
    """Call a function with the positional arguments, and with those of the others that it names."""
    named = parameters(function, skip=len(arguments))
    return function(*arguments, **{name: value for name, value in offered.items() if name in named})


def checked_value(key: str, parameter: inspect.Parameter, value: Any) -> Any:
    """A key's value, held to its argument's range if that is annotated with `Literal` or one of the types above."""
    if not _states_range(parameter.annotation):
        return value
    try:
        return _validator(parameter.annotation).validate_python(value)
    except pydantic.ValidationError as invalid:
        raise _invalid(key, value, invalid.errors()[0]["msg"]) from None


def checked_arguments(table: str, function: Callable, given: Mapping[str, Any], skip: int = 0) -> dict[str, Any]:
    """Keyword arguments for a function, each validated as a key of `table`. None means the default."""
    named = parameters(function, skip)
    for name in given.keys() - named.keys():
        raise InputError(f"unknown key {table}.{name}; {suggest(name, named)}")
    return {
        name: checked_value(f"{table}.{name}", named[name], value) for name, value in given.items() if value is not None
    }


def plain(value: Any) -> Any:
    """A Python value as TOML would give it: arrays, ranges and tuples become lists; None is left out."""
    if isinstance(value, Mapping):
        return {
            key if isinstance(key, int) else str(key): plain(item) for key, item in value.items() if item is not None
        }
    if type(value) in (list, tuple, range):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    is_array = hasattr(value, "tolist") and not isinstance(value, type)
    return value.tolist() if is_array else value


def name_of(thing: Any) -> str:
    """What messages and tables call a function, class or object."""
    function = getattr(thing, "func", thing)  # within a `partial`
    return getattr(function, "__name__", type(function).__name__)


def show(value: Any) -> str:
    """A key's value as tables and figures print it."""
    if isinstance(value, tuple):
        return "×".join(map(show, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"
    return name_of(value) if callable(value) else str(value)


def _states_range(annotation: Any) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        return all(member is type(None) or _states_range(member) for member in get_args(annotation))
    if get_origin(annotation) is Annotated:
        return any(type(note).__module__.startswith("pydantic") for note in annotation.__metadata__)
    return get_origin(annotation) is Literal


@cache
def _validator(annotation: Any) -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(annotation)


def _invalid(key: str, value: Any, message: str) -> InputError:
    reason = message.removeprefix("Value error, ").replace("Input should", "it should")
    return InputError(f"{key} = {brief(value)}, but {reason[0].lower()}{reason[1:]}.")
