"""What a user should know about a set of faces before trusting a result on it."""

from collections.abc import Iterable

import numpy as np

from jaxface.data.faces import Faces
from jaxface.data.pixels import Seen
from jaxface.errors import some

SYNTHETIC = "These are synthetic faces, drawn by jaxface; results on them say nothing about real ones."


def find_copies(views: Iterable[np.ndarray]) -> np.ndarray:
    """For each image, the first image that looks the same to the model in any view: itself, if none does."""
    pairs = []
    for pixels in views:
        digests = [hash(image.tobytes()) for image in pixels]
        first = dict(zip(reversed(digests), reversed(range(len(digests))), strict=True))
        if len(first) < len(digests):
            pairs += [(first[key], row) for row, key in enumerate(digests)]
    return connect(len(pixels), pairs)


def connect(count: int, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """For each of `count` items, the lowest item that the pairs link it to."""
    lowest = np.arange(count)
    a, b = np.array(list(pairs), int).reshape(-1, 2).T
    while (lowest[a] != lowest[b]).any():
        np.minimum.at(lowest, np.r_[a, b], np.tile(np.minimum(lowest[a], lowest[b]), 2))
    return lowest


def findings(faces: Faces, label: str | None, views: Iterable[Seen], copies: np.ndarray) -> list[str]:
    """The audit, a sentence to a finding."""
    found = [SYNTHETIC] if faces.layout == "demo" else []
    found += faces.notices
    if faces.skipped:
        found.append(f"{len(faces.skipped):,} file(s) were skipped: {some(faces.skipped, 2, '; ')}.")
    if "subject" not in faces.table:
        found.append(
            "The people are unknown, so one person may be in both training and test. "
            "A pattern or a subject column names them."
        )
    for missed in [view.missed for view in views if view.missed.any()][:1]:
        found.append(f"The median face box was used where {faces.describe_misses(missed, label)}")
    return found + _duplicates(faces, label, copies)


def _duplicates(faces: Faces, label: str | None, copies: np.ndarray) -> list[str]:
    later = np.flatnonzero(copies != np.arange(len(copies)))
    if not len(later):
        return []
    names = faces.column("path")
    kinds = {"duplicate another's pixels": later}
    for column, what in ((label, "label"), ("subject", "person")):
        if column in faces.table:
            values = np.array(faces.column(column))  # type: ignore[arg-type]
            kinds[f"duplicate an image of another {what}"] = later[values[later] != values[copies[later]]]
    return [
        f"{len(rows):,} image(s) {what}: {some((f'{names[row]} = {names[copies[row]]}' for row in rows), 4, '; ')}."
        for what, rows in kinds.items()
        if len(rows)
    ]
