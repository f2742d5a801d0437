"""What a user should know about a set of faces before trusting a result on it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxface.base.errors import Choice, key_line, some
from jaxface.data.copies.groups import find_blanks, find_copies
from jaxface.data.faces import Faces
from jaxface.data.images.pixels import Reader, Seen
from jaxface.data.labels.columns import same_groups
from jaxface.data.labels.names import in_order, likely_synonyms
from jaxface.data.labels.people import could_name_people
from jaxface.data.options import View
from jaxface.data.sources.layouts import YALE_CONDITIONS
from jaxface.data.storage.cache import Arrays, cached
from jaxface.interfaces.task import Task

SYNTHETIC = "These are synthetic faces, drawn by jaxface; results on them say nothing about real ones."
_MOST_CLASSES = 100


class Examined(NamedTuple):
    """Faces with their pixels. `copies` has, for each image, the first that shows the same photograph."""

    faces: Faces
    reader: Reader
    seen: dict[View, Seen]
    copies: np.ndarray
    blank: np.ndarray

    @property
    def missed(self) -> np.ndarray:
        return np.any([view.missed for view in self.seen.values()], axis=0)

    @property
    def crowded(self) -> np.ndarray:
        return np.any([view.crowded for view in self.seen.values()], axis=0)

    @property
    def bits(self) -> int | None:
        return self.faces.bits or self.reader.bits


def examine(faces: Faces, label: str | None, views: Sequence[View], skip_bad: bool) -> Examined:
    """Decode each view of the faces whose boxes and eyes can be cut, and find copies and blank frames."""
    reader = faces.reader()
    for view in views:
        if (regions := faces.regions(view)) is not None and (faults := reader.unusable(view, regions)):
            faces = faces.without(faults, skip_bad)
            reader = faces.reader()
    seen = {view: faces.see(view, label, reader) for view in views}

    def search() -> Arrays:
        thumbnails = reader.thumbnails(views[0], faces.regions(views[0]))
        copies = find_copies((view.pixels for view in seen.values()), thumbnails)
        blank = np.zeros(len(faces), bool) if thumbnails is None else find_blanks(thumbnails)
        # Blank frames are all alike, but that joins no people.
        return {"copies": np.where(blank | blank[copies], np.arange(len(faces)), copies), "blank": blank}

    found = cached(("copies", reader.key, views, [faces.regions(view) for view in views]), search)
    return Examined(faces, reader, seen, found["copies"], found["blank"])


def account(faces: Faces, columns: Sequence[str], task: Task, targets: np.ndarray) -> list[str]:
    """What was read: the images, the people and the classes, and where each came from."""
    rows = f"{len(faces):,} {'images' if faces.has_images else 'rows of features'}"
    if "subject" in faces.table:
        people = len(set(faces.column("subject")))
        read = f"Read {rows} of {people:,} people. The people come from {faces.origin('subject').place}."
    else:
        read = f"Read {rows}."
    if task.is_regression:
        return [read] + [
            f"The values of {name} come from {faces.origin(name).place}: from {values.min():g} to {values.max():g}."
            for name, values in zip(columns, targets.T, strict=True)
        ]
    (label,) = columns
    classes = "The classes" if label == "label" else f"The classes of {label}"
    return [read, f"{classes} come from {faces.origin(label).place}: {class_counts(faces, label, _MOST_CLASSES)}."]


def class_counts(faces: Faces, column: str, most: int) -> str:
    counts = Counter(faces.column(column))
    return some((f"{name or 'blank'} ({counts[name]:,})" for name in in_order(list(counts))), most)


def possible_people(faces: Faces, labels: Sequence[str]) -> list[Choice]:
    """Where the people are unknown, each unused column, folder level or table that could name them."""
    if "subject" in faces.table:
        return []
    choices = []
    for column in faces.label_columns:
        values = faces.column(column)
        is_label = any(same_groups(values, faces.column(label)) for label in labels)
        if not is_label and could_name_people(column, values):
            keys = {"data.columns.subject": column}
            choices.append(Choice(f"The column {column} names them ({some(in_order(values), 3)})", keys))
    return choices + list(faces.possible_people)


def findings(examined: Examined, label: str | None) -> list[str]:
    """The audit, a sentence to a finding."""
    faces = examined.faces
    found = [SYNTHETIC] if faces.layout == "demo" else []
    found += faces.notices
    if faces.skipped:
        found.append(f"{len(faces.skipped):,} file(s) were skipped: {some(faces.skipped, 2, '; ')}.")
    if "subject" not in faces.table:
        found.append(
            "The people are unknown, so the split is by image, and one person may be in both training and test. "
            "A pattern or a subject column names them."
        )
    if label:
        found += _class_notices(faces, label)
    if examined.bits:
        found.append(f"The images are stored in 16 bits, and were read as using {examined.bits} of them.")
    if examined.blank.any():
        found.append(f"{examined.blank.sum():,} image(s) are blank: {some(faces.table['path'][examined.blank], 9)}.")
    if examined.missed.any():
        found.append(f"The image's centre was cropped where {faces.describe_misses(examined.missed, label)}")
    if examined.crowded.any():
        names = some(faces.table["path"][examined.crowded], 5)
        found.append(f"{examined.crowded.sum():,} image(s) show several faces, and the largest was used: {names}.")
    return found + _duplicates(faces, label, examined.copies)


def _class_notices(faces: Faces, label: str) -> list[str]:
    counts = Counter(faces.column(label))
    notices = []
    if label != "subject" and (synonyms := likely_synonyms(counts)):
        pairs = some((f"{rare} and {common}" for rare, common in synonyms.items()), separator="; ")
        notices.append(f"These classes may mean the same: {pairs}. To join them: {key_line('data.rename', synonyms)}")
    conditions = [name for name in YALE_CONDITIONS if name in counts]
    if faces.layout == "yale" and conditions:
        notices.append(
            "Yale's lighting and glasses are no expressions, and they are easy, so they lift the headline. "
            f"To leave them out: {key_line('data.exclude', {label: conditions})}"
        )
    return notices


def _duplicates(faces: Faces, label: str | None, copies: np.ndarray) -> list[str]:
    later = np.flatnonzero(copies != np.arange(len(copies)))
    if not len(later):
        return []
    kinds = {"duplicate another's pixels, exactly or very nearly": later}
    for column, kind in (
        (label, "duplicate an image of another label"),
        ("subject", "duplicate an image of another person"),
        ("split", "duplicate an image across the data set's own split"),
    ):
        if column is not None and column in faces.table:
            values = np.array(faces.column(column))
            kinds[kind] = later[values[later] != values[copies[later]]]
    names = faces.column("path")
    return [
        f"{len(rows):,} image(s) {kind}: {some((f'{names[row]} = {names[copies[row]]}' for row in rows), 4, '; ')}."
        for kind, rows in kinds.items()
        if len(rows)
    ]
