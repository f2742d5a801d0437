"""Finished jobs on disk, one file each, so that a sweep can carry on or grow."""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jaxface.data.cache import UNREADABLE, read_whole, write_whole
from jaxface.engine.jobs import Outcome


class Store(NamedTuple):
    """The outcomes in `folder`, which belongs to one data set. Files are only ever added, and whole."""

    folder: Path

    def read(self) -> Iterator[Outcome]:
        """A file that a power cut damaged is passed over, and its work is done again."""
        for path in sorted(self.folder.glob("*.npz")):
            with suppress(*UNREADABLE):
                yield read_whole(path)

    def add(self, outcome: Outcome) -> None:
        write_whole(self.folder / f"{uuid.uuid4().hex}.npz", outcome)
