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
_MOST_CLASSES_LISTED = 100


class Examined(NamedTuple):
    """Faces with their pixels.

    Attributes:
        seen: the pixels of each view.
        copies: for each image, the first that shows the same photograph.
        blank: whether each image is of one tone throughout.
    """

    faces: Faces
    reader: Reader
    seen: dict[View, Seen]
    copies: np.ndarray
    blank: np.ndarray

    @property
    def missed(self) -> np.ndarray:
        """Whether the detector of any view found no face in each image."""
        return np.any([view.missed for view in self.seen.values()], axis=0)

    @property
    def crowded(self) -> np.ndarray:
        """Whether the detector of any view found several faces in each image."""
        return np.any([view.crowded for view in self.seen.values()], axis=0)

    @property
    def bits(self) -> int | None:
        return self.faces.bits or self.reader.bits


def examine(faces: Faces, label: str | None, views: Sequence[View], skip_bad: bool) -> Examined:
    """Decode each view of the faces whose boxes and eyes can be cut, and find copies and blank frames."""
    reader = faces.reader()
    for view in views:
        faults = reader.unusable(view, faces.regions(view))
        if faults:
            faces = faces.without(faults, skip_bad)
            reader = faces.reader()
    seen = {view: faces.see(view, label, reader) for view in views}

    def search() -> Arrays:
        thumbnails = reader.thumbnails(views[0], faces.regions(views[0]))
        copies = find_copies((view.pixels for view in seen.values()), thumbnails)
        if thumbnails is None:
            return {"copies": copies, "blank": np.zeros(len(faces), bool)}
        blank = find_blanks(thumbnails)
        # Blank frames are all alike, but that joins no people.
        stands_alone = blank | blank[copies]
        return {"copies": np.where(stands_alone, np.arange(len(faces)), copies), "blank": blank}

    regions = [faces.regions(view) for view in views]
    found = cached(("copies", reader.key, views, regions), search)
    return Examined(faces, reader, seen, found["copies"], found["blank"])


def account(faces: Faces, columns: Sequence[str], task: Task, targets: np.ndarray) -> list[str]:
    """What was read: the images, the people and the classes, and where each came from."""
    sentences = [_count_rows(faces)]
    if task.is_regression:
        for name, values in zip(columns, targets.T, strict=True):
            place = faces.origin(name).place
            sentences.append(f"The values of {name} come from {place}: from {values.min():g} to {values.max():g}.")
    else:
        (label,) = columns
        classes = "The classes" if label == "label" else f"The classes of {label}"
        counts = class_counts(faces, label, _MOST_CLASSES_LISTED)
        sentences.append(f"{classes} come from {faces.origin(label).place}: {counts}.")
    return sentences


def _count_rows(faces: Faces) -> str:
    kind = "images" if faces.has_images else "rows of features"
    if "subject" not in faces.table:
        return f"Read {len(faces):,} {kind}."
    people = len(set(faces.column("subject")))
    return f"Read {len(faces):,} {kind} of {people:,} people. The people come from {faces.origin('subject').place}."


def class_counts(faces: Faces, column: str, most: int) -> str:
    """The first `most` classes with their counts, as in `happy (12), sad (9)`."""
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
    found = []
    if faces.layout == "demo":
        found.append(SYNTHETIC)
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
    return found + _pixel_notices(examined, label) + _duplicates(faces, label, examined.copies)


def _pixel_notices(examined: Examined, label: str | None) -> list[str]:
    faces = examined.faces
    found = []
    if examined.bits:
        found.append(f"The images are stored in 16 bits, and were read as using {examined.bits} of them.")
    if examined.blank.any():
        found.append(f"{examined.blank.sum():,} image(s) are blank: {some(faces.table['path'][examined.blank], 9)}.")
    if examined.missed.any():
        found.append(f"The image's centre was cropped where {faces.describe_misses(examined.missed, label)}")
    if examined.crowded.any():
        names = some(faces.table["path"][examined.crowded], 5)
        found.append(f"{examined.crowded.sum():,} image(s) show several faces, and the largest was used: {names}.")
    return found


def _class_notices(faces: Faces, label: str) -> list[str]:
    counts = Counter(faces.column(label))
    notices = []
    synonyms = {} if label == "subject" else likely_synonyms(counts)  # People may well have similar names.
    if synonyms:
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
    """The images that copy an earlier one, and those of them that differ from it in label, person or role."""
    duplicates = np.flatnonzero(copies != np.arange(len(copies)))
    if not len(duplicates):
        return []
    names = faces.column("path")

    def sentence(rows: np.ndarray, original: str) -> str:
        pairs = some((f"{names[row]} = {names[copies[row]]}" for row in rows), 4, "; ")
        return f"{len(rows):,} image(s) duplicate {original}: {pairs}."

    sentences = [sentence(duplicates, "another's pixels, exactly or very nearly")]
    for column, original in (
        (label, "an image of another label"),
        ("subject", "an image of another person"),
        ("split", "an image across the data set's own split"),
    ):
        if column is None or column not in faces.table:
            continue
        values = np.array(faces.column(column))
        differs = values[duplicates] != values[copies[duplicates]]
        if differs.any():
            sentences.append(sentence(duplicates[differs], original))
    return sentences
