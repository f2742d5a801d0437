"""Arrays kept in the user's cache folder, under a key that changes whenever their sources do."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError

import numpy as np

from jaxface import __version__
from jaxface.base.digests import digest
from jaxface.base.files import cache_folder, replacing

Arrays = dict[str, np.ndarray]
# The bytes that the cached arrays may take, beyond which the oldest are deleted.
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
    names = [str(path) for path in paths]
    states = [(file.st_size, file.st_mtime_ns, file.st_ctime_ns, file.st_ino) for file in map(os.stat, names)]
    return digest(names, states)


def read_arrays(path: Path) -> Arrays:
    """All the arrays of an `.npz`, without pickle."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def read_whole(path: Path) -> Arrays:
    """What `write_whole` saved. No checksum covers a zip's list of members, so the names are kept inside too."""
    arrays = read_arrays(path)
    if arrays.pop("_names").tolist() != list(arrays):
        raise ValueError("an array is missing")
    return arrays


def write_whole(path: Path, arrays: Arrays) -> None:
    """Save arrays so that a reader finds all of them or none."""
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
    """Delete the oldest entries that do not fit the budget."""
    newest_first = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime, reverse=True)
    total = 0
    for path in newest_first:
        total += path.stat().st_size
        if total > BUDGET:
            path.unlink()
