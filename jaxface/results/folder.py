"""The folder that a command writes.

jaxface takes only a folder that is empty or its own. There it replaces or deletes only a file that it wrote and that
has not changed since. Anything else that is in the way moves to `earlier/`, as do the results of another sweep.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import xarray as xr
from filelock import FileLock, Timeout

from jaxface.base.errors import InputError, some
from jaxface.base.files import is_draft, replacing
from jaxface.base.terminal import say
from jaxface.results.io import FILE, encode_results
from jaxface.results.ledger import Ledger, content_digest, file_digest, read_note, write_note

PRIVATE = ".jaxface"
EARLIER = "earlier"
_SUBFOLDERS = ("figures", "tables", EARLIER)
_IGNORED = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", "lost+found"}
_DIGITS_IN_NAME = 20


def default_folder(name: str, identity: str) -> Path:
    """`reports/<name>`, or `<name>-2` and so on if that holds work on other data or splits."""
    number = 1
    path = Path("reports", name)
    while _strangers(path) or read_note(path / PRIVATE / "identity.json") not in (None, identity):
        number += 1
        path = path.with_name(f"{name}-{number}")
    return path


class Folder:
    """A claimed folder. `.jaxface/` holds finished jobs, a lock, and the ledger of what was written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.private = path / PRIVATE
        self._ledger = Ledger(path, self.private / "written.json")
        self._fresh: set[str] = set()
        self._moved: list[str] = []
        self._moved_to = _unused(path / EARLIER / "files")

    def note(self, name: str, value: object) -> None:
        write_note(self.private / f"{name}.json", value)

    def save(self, results: xr.Dataset) -> None:
        """Write `results.nc`. Other results move to `earlier/`, and their tables and figures go."""
        content = encode_results(results)
        current = self.path / FILE
        present = file_digest(current)
        if present == content_digest(content):
            return
        with replacing(current) as draft:
            # The draft comes first, so that a full disk leaves the folder as it was.
            draft.write_bytes(content)
            self._fresh.clear()
            self.remove_stale()
            if present is not None:
                self._keep_results(present)
            elif os.path.lexists(current):
                self._move_aside(FILE)

    def write(self, name: str, content: bytes | str) -> None:
        """Write a file that can be made again from the results."""
        if isinstance(content, str):
            content = content.encode()
        path = self.path / name
        with replacing(path) as draft:
            draft.write_bytes(content)
            is_expendable = self._ledger.is_unchanged(name) or file_digest(path) == content_digest(content)
            if os.path.lexists(path) and not is_expendable:
                self._move_aside(name)
            self._ledger.expect(name, content)
        self._fresh.add(name)

    def remove_stale(self) -> None:
        """Remove the files that earlier commands wrote and this one has not, so that none is taken for new."""
        for name in self._ledger.names():
            if name in self._fresh:
                continue
            if self._ledger.is_unchanged(name):
                (self.path / name).unlink()
            elif os.path.lexists(self.path / name):
                self._move_aside(name)
            self._ledger.forget(name)

    def announce_moves(self) -> None:
        if self._moved:
            say(f"Moved to {self._moved_to}, since they may hold your own work: {some(self._moved)}.")

    def _move_aside(self, name: str) -> None:
        target = _unused(self._moved_to / name)
        target.parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).rename(target)
        self._moved.append(name)

    def _keep_results(self, digest: str) -> None:
        """Results are named by their content, so that going back and forth between sweeps keeps one copy of each."""
        target = self.path / EARLIER / f"results-{digest[:_DIGITS_IN_NAME]}.nc"
        if file_digest(target) != digest:
            target = _unused(target)
            target.parent.mkdir(exist_ok=True)
            (self.path / FILE).rename(target)
        say(f"The {FILE} that was there is kept as {target}.")


@contextmanager
def claim(path: Path, report: Mapping[str, bytes] | None = None) -> Iterator[Folder]:
    """Lock a folder for this process; a second one waits its turn.

    Args:
        path: a folder that is new, empty or jaxface's own.
        report: the files that the `results.nc` in `path` gives. With them, a copy of a run's folder is taken too.
    """
    check_claimable(path, report)
    (path / PRIVATE).mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / PRIVATE / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another jaxface process that is writing to {path}.")
        lock.acquire()
    try:
        _remove_drafts(path)
        folder = Folder(path)
        try:
            yield folder
        finally:
            folder.announce_moves()
    finally:
        lock.release()


def check_claimable(path: Path, report: Mapping[str, bytes] | None = None) -> None:
    """Refuse a folder that `claim` would refuse, and touch nothing."""
    strangers = _strangers(path)
    if strangers and report is not None:
        strangers = _strangers_beside_results(path, report)
    if strangers:
        raise InputError(
            f"{path} holds files that are not jaxface's ({some(strangers, 3)}); name an empty or new folder with --out."
        )
    for name in _SUBFOLDERS:
        subfolder = path / name
        # Writing through a link would reach into a folder that was never claimed.
        if subfolder.is_symlink() or subfolder.is_file():
            raise InputError(
                f"{subfolder} is a link or a file, where jaxface needs a folder of its own; "
                "rename it, or name another folder with --out."
            )


def _strangers(path: Path) -> list[str]:
    """The entries that keep `path` from being claimed. A folder that is jaxface's own has none."""
    if not os.path.lexists(path):
        return []
    if not path.is_dir():
        return [path.name]
    # Listing comes first, since another process may claim the folder and start to fill it at any moment.
    names = {entry.name for entry in path.iterdir()}
    if (path / PRIVATE).is_dir():
        return []
    return sorted(names - _IGNORED)


def _strangers_beside_results(path: Path, report: Mapping[str, bytes]) -> list[str]:
    """The entries that do not belong to the report of the results in `path`, which has no `.jaxface/`.

    Another release draws other bytes, so in a run's whole folder, known by its full set of CSV files, the right name
    is enough. Anywhere else a file must also have the right content.
    """
    is_whole_run = all((path / name).is_file() for name in report if name.endswith(".csv"))
    entries: list[Path] = []
    for entry in path.iterdir():
        if entry.name == FILE or (entry.name == EARLIER and is_whole_run):
            continue
        if entry.name in _SUBFOLDERS and entry.is_dir():
            entries.extend(entry.iterdir())
        else:
            entries.append(entry)

    strangers = []
    for entry in entries:
        name = entry.relative_to(path).as_posix()
        belongs = name in report and (is_whole_run or file_digest(entry) == content_digest(report[name]))
        if not belongs and entry.name not in _IGNORED:
            strangers.append(name)
    return sorted(strangers)


def _remove_drafts(path: Path) -> None:
    """Delete the drafts that a killed process left, looking only where jaxface writes."""
    entries = [*path.glob(".*"), *(path / PRIVATE).rglob(".*")]
    for name in _SUBFOLDERS:
        entries.extend((path / name).glob(".*"))
    for entry in entries:
        if is_draft(entry):
            entry.unlink(missing_ok=True)


def _unused(path: Path) -> Path:
    """`path`, or if that is taken, the first free name with -2, -3 and so on before its suffix."""
    candidate = path
    number = 1
    while os.path.lexists(candidate):
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate
