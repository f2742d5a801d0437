"""The table of predictions, and how it compares with the labels of a data set that has some."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxface.base.errors import InputError, some
from jaxface.data.labels.names import spelling_key
from jaxface.deploy.sightings import Sighting
from jaxface.interfaces.metrics import ACCURACY, BALANCED_ACCURACY, NO_ANSWER, OF_VALUES, Predictions
from jaxface.interfaces.task import Task
from jaxface.report import text

if TYPE_CHECKING:
    from jaxface.data.faces import Faces

Columns = dict[str, list]
_BOX = ("box_x", "box_y", "box_width", "box_height")


class Checked(NamedTuple):
    """Predictions against the truth: its columns, each metric by name, and a sentence that gives those."""

    truth: Columns
    metrics: dict[str, float]
    sentence: str


def to_columns(
    names: Sequence[str], sightings: Sequence[Sighting], scores: np.ndarray, task: Task, detects: bool
) -> Columns:
    """A row for each sighting, whose `scores` are NaN if it has no pixels. Columns that no row needs are left out."""
    columns: Columns = {"image": [names[sighting.query] for sighting in sightings]}
    if any(sighting.frame is not None for sighting in sightings):
        columns["frame"] = [sighting.frame for sighting in sightings]
        columns["time"] = [sighting.time for sighting in sightings]

    predicted: Columns = {}
    if not task.is_regression:
        predicted["label"] = [None if np.isnan(row).any() else task.names[row.argmax()] for row in scores]
    for name, values in zip(task.names, scores.T, strict=True):
        predicted[name if task.is_regression else f"score_{name}"] = values.tolist()

    found: Columns = {}
    if detects:
        found["face_found"] = [sighting.box is not None for sighting in sightings]
    if detects or any(sighting.box is not None for sighting in sightings):
        for side, name in enumerate(_BOX):
            found[name] = [None if sighting.box is None else round(sighting.box[side]) for sighting in sightings]
    if any(sighting.error for sighting in sightings):
        found["error"] = [sighting.error for sighting in sightings]

    # A predicted column may have the name of one of ours, such as `time`.
    taken = columns.keys() | found.keys()
    return (
        columns | {f"predicted_{name}" if name in taken else name: cells for name, cells in predicted.items()} | found
    )


def check(faces: "Faces", scores: np.ndarray, task: Task, label: str, rename: Mapping[str, str]) -> Checked | None:
    """Score a data set's rows, if it has the column that the model was trained on."""
    if task.is_regression:
        return _check_values(faces, scores, task)
    number_of = {spelling_key(name): number for number, name in enumerate(task.names)}
    for old, new in rename.items():
        if spelling_key(new) in number_of:
            number_of[spelling_key(old)] = number_of[spelling_key(new)]

    for column in filter(None, [_find(faces, label), _find(faces, "label")]):
        names = faces.column(column)
        if any(spelling_key(name) in number_of for name in names):
            return _check_classes(names, number_of, scores, task)
    return None


def _find(faces: "Faces", name: str) -> str | None:
    try:
        return faces.find_column(name, "the model")
    except InputError:
        return None


def _check_classes(names: list[str], number_of: dict, scores: np.ndarray, task: Task) -> Checked:
    unknown = sorted({name for name in names if name and spelling_key(name) not in number_of})
    number_of = number_of | {spelling_key(name): task.outputs + extra for extra, name in enumerate(unknown)}
    is_labelled = np.array([bool(name) for name in names])
    truth = np.array([number_of[spelling_key(name)] for name in names if name])
    given = np.where(np.isnan(scores).any(axis=1), NO_ANSWER, scores.argmax(axis=1))[is_labelled]
    predictions = Predictions(truth, given[None], None, task.outputs + len(unknown))

    values = {metric: float(metric(predictions)[0]) for metric in (ACCURACY, BALANCED_ACCURACY)}
    figures = " and ".join(f"the {metric.title} is {text.percent(value)}%" for metric, value in values.items())
    sentence = f"On {text.plural(len(truth), 'labelled image')}, {figures}."
    if unanswered := int((given == NO_ANSWER).sum()):
        sentence += f" {unanswered:,} of them got no label, and count as wrong."
    if unknown:
        sentence += f" The model has no class {some(unknown)}, so those count as wrong."
    return Checked({"true_label": list(names)}, {metric.name: value for metric, value in values.items()}, sentence)


def _check_values(faces: "Faces", scores: np.ndarray, task: Task) -> Checked | None:
    from jaxface.data.labels.targets import to_numbers

    columns = [_find(faces, name) for name in task.names]
    if None in columns:
        return None
    truth = np.stack([to_numbers(faces.column(str(column))) for column in columns], axis=1)
    is_labelled = np.isfinite(truth).all(axis=1)
    is_scored = is_labelled & np.isfinite(scores).all(axis=1)
    if not is_scored.any():
        return None
    predictions = Predictions(truth[is_scored], None, scores[is_scored][None], task.outputs)

    values = {metric: float(metric(predictions)[0]) for metric in OF_VALUES}
    figures = ", ".join(f"the {metric.title} is {text.figure(metric, value)}" for metric, value in values.items())
    sentence = f"On {text.plural(int(is_scored.sum()), 'labelled image')}, {figures}."
    if unanswered := int((is_labelled & ~is_scored).sum()):
        sentence += f" {unanswered:,} more got no prediction, and are left out."
    if unread := np.flatnonzero(~is_labelled).tolist():
        images = some((faces.column("path")[row] for row in unread[:3]), 3)
        sentence += f" {len(unread):,} more lack a number for {some(task.names)}, and are left out, such as {images}."
    true_columns = {f"true_{name}": column.tolist() for name, column in zip(task.names, truth.T, strict=True)}
    return Checked(true_columns, {metric.name: value for metric, value in values.items()}, sentence)
