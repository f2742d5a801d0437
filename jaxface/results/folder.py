"""The folder that a run writes: jaxface uses only one that is empty or its own, and deletes no finished work."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import xarray as xr
from filelock import FileLock, Timeout

from jaxface.errors import InputError, some
from jaxface.results.io import FILE, save_results
from jaxface.system import digest, replacing, say

PRIVATE = ".jaxface"
_IGNORED = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", "lost+found"}


def default_folder(name: str, identity: str) -> Path:
    """`reports/<name>`, or `<name>-2` and so on if that holds work on other data or splits."""
    number, path = 1, Path("reports", name)
    while _strangers(path) or _read(path, "identity") not in (None, identity):
        number += 1
        path = path.with_name(f"{name}-{number}")
    return path


class Folder:
    """A claimed folder. `.jaxface/` holds finished jobs, a lock, and notes on what was written."""

    def __init__(self, path: Path) -> None:
        self.path, self.private = path, path / PRIVATE
        self._written: list[str] = _read(path, "written") or []

    def note(self, name: str, value: object) -> None:
        with replacing(self.private / f"{name}.json") as draft:
            draft.write_text(json.dumps(value))

    def save(self, results: xr.Dataset) -> None:
        """Write `results.nc`. Results of another sweep move to `earlier/`, and their tables and figures go."""
        current = self.path / FILE
        content = digest(
            results.attrs["work"],
            results.attrs.get("sweep"),
            results["status"].shape,
            results["seconds"].values.tobytes(),
        )
        if current.exists() and (before := _read(self.path, "results")) != content:
            with replacing(self.path / "earlier" / f"results-{before or digest(current.read_bytes())}.nc") as draft:
                shutil.copyfile(current, draft)
        if _read(self.path, "results") != content:
            self.clear()
            self.note("results", None)
        save_results(results, current)
        self.note("results", content)

    def write(self, name: str, content: bytes | str) -> None:
        """Write a file that can be made again from the results."""
        with replacing(self.path / name) as draft:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if name not in self._written:
            self._written.append(name)

    def clear(self) -> None:
        """Remove what `write` made, so that nothing stale stays beside new results."""
        for name in self._written:
            if (path := (self.path / name).resolve()).is_relative_to(self.path.resolve()):
                path.unlink(missing_ok=True)
        self._written = []


@contextmanager
def claim(path: Path, adopt: bool = False) -> Iterator[Folder]:
    """Lock a folder for this process; a second one waits its turn. `adopt` takes one that holds only results."""
    if not adopt:
        check_claimable(path)
    (path / PRIVATE).mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / PRIVATE / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another jaxface process that is writing to {path}.")
        lock.acquire()
    try:
        for draft in path.rglob(".*.draft"):  # left by a process that was killed
            draft.unlink()
        folder = Folder(path)
        try:
            yield folder
        finally:
            with suppress(OSError):
                folder.note("written", folder._written)
    finally:
        lock.release()


def check_claimable(path: Path) -> None:
    if strangers := _strangers(path):
        raise InputError(
            f"{path} holds files that are not jaxface's ({some(strangers, 3)}); choose an empty or new folder."
        )


def _strangers(path: Path) -> list[str]:
    if not path.is_dir():
        return [path.name] if path.exists() else []
    return [] if (path / PRIVATE).is_dir() else sorted({entry.name for entry in path.iterdir()} - _IGNORED - {PRIVATE})


def _read(path: Path, name: str) -> Any:
    with suppress(OSError, ValueError):
        return json.loads((path / PRIVATE / f"{name}.json").read_text())
    return None
