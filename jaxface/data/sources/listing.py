"""Image files and their columns, gathered from a table and from paths on the way to becoming `Faces`."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxface.base.errors import Choice
from jaxface.data.faces import Faces, Origin
from jaxface.data.images import pixels
from jaxface.data.labels.columns import NOT_LABELS
from jaxface.data.sources.layouts import SCALE


@dataclass
class Listing:
    """A row for each image file.

    Attributes:
        names: what the user calls each image.
        files: where it is.
        paths: its path below the data's folder, which layouts and patterns read.
        faults: the files that cannot be used, each with its reason. They are an error without `data.skip_bad`.
        skipped: the files that were left out and need no such word.
        possible_people: ways in which the folders could name people who are otherwise unknown.
    """

    names: list[str]
    files: list[str]
    paths: list[str]
    columns: dict[str, list] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    possible_people: list[Choice] = field(default_factory=list)

    @property
    def label_columns(self) -> list[str]:
        return [name for name in self.columns if name not in (*NOT_LABELS, SCALE)]

    def add(self, column: str, values: Sequence[Any], origin: Origin) -> None:
        self.columns[column] = list(values)
        self.origins[column] = origin

    def keep(self, rows: Sequence[int]) -> None:
        """Keep only these rows, in this order."""
        self.names = [self.names[row] for row in rows]
        self.files = [self.files[row] for row in rows]
        self.paths = [self.paths[row] for row in rows]
        for name, values in self.columns.items():
            self.columns[name] = [values[row] for row in rows]

    def reject(self, reasons: Mapping[int, str]) -> None:
        """Move some rows to `faults`."""
        if reasons:
            self.faults += [f"{self.names[row]}: {reason}" for row, reason in reasons.items()]
            self.keep([row for row in range(len(self.names)) if row not in reasons])

    def to_faces(self, layout: str, skip_bad: bool) -> Faces:
        """Check the files, and make one row of each photograph's several scales."""
        self.reject(_missing_or_empty(self.files))
        if skip_bad or self.faults:  # otherwise a cut file shows when it is decoded, which saves doing so twice
            self.reject(pixels.find_faults(self.files))
        may_skip = skip_bad and len(self.names) > 0
        if self.faults and not may_skip:
            raise pixels.refuse(self.faults)

        shots = self._shots()
        store = [self._files_of(rows) for rows in shots]
        self.keep([rows[-1] for rows in shots])
        return Faces.from_columns(
            {"path": self.names, **self.columns},
            store,
            layout,
            origins=self.origins,
            notices=self.notices,
            skipped=(*self.skipped, *self.faults),
            possible_people=tuple(self.possible_people),
        )

    def _files_of(self, rows: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.files[row] for row in rows)

    def _shots(self) -> list[list[int]]:
        """The rows of each photograph, from its smallest scale to its largest."""
        scales = self.columns.pop(SCALE, None)
        if scales is None:
            return [[row] for row in range(len(self.names))]
        shots = defaultdict(list)
        for row, values in enumerate(zip(*self.columns.values(), strict=True)):
            shots[values].append(row)
        return [sorted(rows, key=lambda row: -int(scales[row] or 1)) for rows in shots.values()]


def _missing_or_empty(files: Sequence[str]) -> dict[int, str]:
    """The faults that show without opening a file, by row."""
    faults = {}
    for row, file in enumerate(files):
        try:
            if os.stat(file).st_size == 0:  # noqa: PTH116
                faults[row] = "the file is empty"
        except (OSError, ValueError):
            faults[row] = "the file is missing"
    return faults
