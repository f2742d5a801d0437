"""Which files in a folder jaxface wrote, and whether they are still as it wrote them."""

import hashlib
import json
from pathlib import Path
from typing import Any

from jaxface.base.files import replacing


class Ledger:
    """For each file that jaxface wrote below `root`, the digests that its content may have.

    Release 0.1.0 kept only names. Those files have no digest, so none of them counts as unchanged.
    """

    def __init__(self, root: Path, path: Path) -> None:
        self._root = root
        self._path = path
        self._digests: dict[str, list[str]] = {}

        stored = read_note(path)
        if isinstance(stored, list):
            stored = {str(name): [] for name in stored}
        if isinstance(stored, dict):
            for name, digests in stored.items():
                if isinstance(digests, list) and self._is_inside(name):
                    self._digests[name] = digests

    def names(self) -> list[str]:
        return list(self._digests)

    def is_unchanged(self, name: str) -> bool:
        """Whether the file holds what jaxface wrote there, so that nothing is lost with it."""
        return file_digest(self._root / name) in self._digests.get(name, [])

    def expect(self, name: str, content: bytes) -> None:
        """Record a file before it is written. The content that it replaces stays known, in case of a kill."""
        digests = [content_digest(content)]
        present = file_digest(self._root / name)
        if present is not None and present in self._digests.get(name, []):
            digests.append(present)
        self._digests[name] = digests
        write_note(self._path, self._digests)

    def forget(self, name: str) -> None:
        del self._digests[name]
        write_note(self._path, self._digests)

    def _is_inside(self, name: str) -> bool:
        """Folders are copied and shared, so a stored name is not trusted to stay below the root."""
        path = self._root.resolve() / name
        is_direct = ".." not in path.parts and path.parent.resolve() == path.parent
        return is_direct and self._root.resolve() in path.parents


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str | None:
    """The digest of a plain file. A link, a folder and a missing file have none."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_note(path: Path) -> Any:
    """The value in a JSON file, or None if it is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def write_note(path: Path, value: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value))
