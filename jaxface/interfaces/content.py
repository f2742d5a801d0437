"""What a user's Python object holds now, as a key for work that is stored.

A function that JAX can trace is keyed by its program (see `programs.py`). Any other is keyed here, by its code and
by everything that the code can reach: defaults, closures and globals. Installed libraries count by their version.
"""

import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from jaxface.base.digests import digest

_INSTALLED = tuple(sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib"))
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice)


def is_library(thing: Any) -> bool:
    """Whether a module, class or function belongs to jaxface, Python or an installed package."""
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None) or ""
    if name.partition(".")[0] in ("jaxface", *sys.builtin_module_names):
        return True
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name != "__main__" and (file.startswith(_INSTALLED) or "site-packages" in file)


def is_fixed(function: Any) -> bool:
    """Whether this is a plain function of jaxface, JAX or optax, which cannot change while Python runs."""
    if not isinstance(function, FunctionType) or function.__closure__:
        return False
    return function.__module__.partition(".")[0] in ("jaxface", "jax", "optax")


def content_of(thing: Any) -> str:
    return digest(*_facts(thing, {}))


def _facts(thing: Any, seen: dict[int, tuple[int, Any]]) -> Iterator[Any]:
    """`seen` numbers what it has met, and holds on to it so that no id is used twice."""
    if isinstance(thing, _PLAIN):
        yield thing
        return
    if id(thing) in seen:
        number, _ = seen[id(thing)]
        yield f"object {number}"
        return
    seen[id(thing)] = len(seen), thing
    yield type(thing).__name__
    for part in _parts(thing):
        is_array = hasattr(part, "__array__") and getattr(part, "dtype", object) != object and not callable(part)  # noqa: E721
        if is_array:
            yield str(part.dtype)
            yield part
        else:
            yield from _facts(part, seen)


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, Mapping):
        return [part for item in thing.items() for part in item]
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(map(repr, thing))
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    if isinstance(thing, property):
        return [thing.fget]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, FunctionType):
        return _function_parts(thing)
    if isinstance(thing, ModuleType):
        return [thing.__name__, getattr(thing, "__version__", "")]
    if isinstance(thing, type):
        if is_library(thing):
            return [thing.__qualname__, sys.modules.get(thing.__module__.partition(".")[0])]
        members = {name: value for name, value in vars(thing).items() if callable(value) or not name.startswith("__")}
        return [members, thing.__bases__]
    if hasattr(thing, "__wrapped__"):
        return [thing.__wrapped__]
    try:
        return [type(thing), thing.__reduce_ex__(2)[1:3]]
    except TypeError:  # a lock or an open file, which decides no result
        return [type(thing)]


def _function_parts(function: FunctionType) -> list[Any]:
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    if is_library(function):
        return [function.__qualname__, sys.modules.get(function.__module__.partition(".")[0]), closure]
    names = sorted(_names(function.__code__))
    reached = [function.__globals__[name] for name in names if name in function.__globals__]
    for module in [item for item in reached if isinstance(item, ModuleType) and not is_library(item)]:
        reached += [vars(module)[name] for name in names if name in vars(module)]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, *closure, *reached]


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
