"""Arrays kept in the user's cache folder, under a key that changes whenever their sources do."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from tokenize import TokenError

import numpy as np

from jaxface import __version__
from jaxface.base.digests import digest
from jaxface.base.files import cache_folder, replacing

Arrays = dict[str, np.ndarray]
_STAMPED = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")
BUDGET = 4 * 2**30
# What np.load raises for a file that is missing, cut or altered; a zip's checksums catch the last.
UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    RuntimeError,
    MemoryError,
    zipfile.BadZipFile,
    zlib.error,
    TokenError,
    SyntaxError,
)


def stamp(paths: Iterable[str | Path]) -> str:
    """A digest that any edit changes: the change time moves even where the modification time is put back."""
    names = list(map(str, paths))
    return digest(names, list(map(_STAMPED, map(os.stat, names))))


def read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def read_whole(path: Path) -> Arrays:
    """What `write_whole` saved. No checksum covers a zip's list of members, so the names are kept inside too."""
    arrays = read_arrays(path)
    if arrays.pop("_names").tolist() != list(arrays):
        raise ValueError("an array is missing")
    return arrays


def write_whole(path: Path, arrays: Arrays) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays, _names=np.array(list(arrays)))  # type: ignore[arg-type]


def cached(key: tuple[object, ...], compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` returned for this key before, or else now. A cache that fails costs only time."""
    path = cache_folder("pixels") / f"{digest(__version__, *key)}.npz"
    with suppress(*UNREADABLE):
        return read_whole(path)
    arrays = compute()
    with suppress(OSError):
        write_whole(path, arrays)
        _prune(path.parent)
    return arrays


def _prune(folder: Path) -> None:
    total = 0
    for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime):
        total += path.stat().st_size
        if total > BUDGET:
            path.unlink()
