"""`"file.py:name"` and `"package.module:name"` → the user's object. Only a sweep that the user runs gets here."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxface.base.digests import digest
from jaxface.base.errors import InputError, suggest
from jaxface.compute import devices
from jaxface.interfaces.content import is_library


class Loader:
    """Loads the references of one sweep. Each file is run afresh, once, since it may have been edited."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[Path, ModuleType] = {}

    def load(self, key: str, reference: str) -> Any:
        place, _, name = reference.rpartition(":")
        path = (self._folder / Path(place.replace("\\", "/")).expanduser()).resolve()
        is_file = place.endswith(".py")
        if is_file and not path.is_file():
            raise InputError(f"{key} = {reference!r}, but {path} does not exist; name it relative to the sweep file.")

        devices.mesh()  # before the user's code can start JAX
        try:
            module = self._run(path) if is_file else importlib.import_module(place)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".rstrip(".")
            if Path(f"{path}.py").is_file():
                cause += f". For the file, write '{place}.py:{name}'"
            raise InputError(f"{key} = {reference!r} cannot be loaded: {cause}.") from error
        if not hasattr(module, name):
            options = [option for option in vars(module) if not option.startswith("_")]
            raise InputError(f"{key} = {reference!r}, but {place} has no {name}; {suggest(name, options)}")
        return getattr(module, name)

    def _run(self, path: Path) -> ModuleType:
        if path not in self._files:
            module = ModuleType(f"sweep_{digest(path)}")
            module.__file__ = str(path)
            with _importing_from(path.parent):
                sys.modules[module.__name__] = module  # dataclasses look for their module there
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
            self._files[path] = module
        return self._files[path]


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let a file import its neighbours, and then forget them all.

    So the next sweep sees their edits, or its own neighbours of the same name, and Dask sends their code to workers
    that could not import it. No bytecode is written, since Python would miss an edit made within the same second.
    """
    known = set(sys.modules)
    wrote_no_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        neighbours = [name for name in sys.modules.keys() - known if _lies_in(folder, sys.modules[name])]
        for name in neighbours:
            del sys.modules[name]
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote_no_bytecode


def _lies_in(folder: Path, module: Any) -> bool:
    if not isinstance(module, ModuleType):
        return False
    file = vars(module).get("__file__")
    places = [file] if file else vars(module).get("__path__", ())
    return any(Path(place).is_relative_to(folder) for place in places) and not is_library(module)
