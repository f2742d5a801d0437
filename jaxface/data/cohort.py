"""The faces of one sweep, as arrays: pixels for each view, class and person numbers, and the audit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

import numpy as np

from jaxface.base.digests import digest
from jaxface.base.errors import Choice
from jaxface.data import audit
from jaxface.data.faces import IN_MEMORY, Faces
from jaxface.data.labels import targets
from jaxface.data.labels.columns import COORDINATES
from jaxface.data.labels.mirroring import NO_CLASS, mirror_classes
from jaxface.data.labels.names import encode
from jaxface.data.options import Data, MirrorRule, View
from jaxface.data.selection import select
from jaxface.data.sources.layouts import LAYOUTS
from jaxface.interfaces.task import Task

_MOST_OTHER_COLUMNS = 50
_TITLES = {"demo": "synthetic demo faces", "cmu": "CMU Face Images", "pointing04": "Pointing'04"}
# The keys of [data] that hold tables, whose entries from `load` and from the sweep are merged.
_TABLE_KEYS = ("where", "exclude", "columns", "rename")


@dataclass(frozen=True, eq=False)
class Population:
    """What it takes to divide rows into folds.

    Attributes:
        labels, subjects: each row's position in `classes` and `people`. Unknown people make each row its own person.
            Regression has no classes, and its labels are only strata to deal by.
        roles: each row's part in the data set's own split, if it has one.
        copies: for each row, the first that shows the same photograph.
    """

    label: str
    classes: list[str]
    labels: np.ndarray
    people: list[str]
    subjects: np.ndarray
    roles: np.ndarray | None
    copies: np.ndarray

    @property
    def subject_names(self) -> np.ndarray:
        """Each row's person, or "" where they are unknown."""
        if not self.people:
            return np.full(len(self.subjects), "")
        return np.array(self.people)[self.subjects]


@dataclass(frozen=True, eq=False)
class Cohort(Population):
    """A population of faces, with their pixels.

    Attributes:
        targets: (image,) classes, or (image, column) values.
        columns: the table's other columns, to break results down by.
        thumbnails: makes the small images in which copies are looked for. Features have none.
        recipe: the `[data]` that would read these rows again.
        names: what messages call each image.
        possible_people: ways to name the people, if they are unknown.
        pixels: the images as each view shows them.
        bits: the depth at which 16-bit images were read, if there are any.
        missed: whether the detector found no face in each image.
        fingerprint: a digest of the images, their targets, their people and their coordinates.
        findings: the audit, a sentence to a finding.
        parts: the two cohorts that it was joined from, if a second one tests.
    """

    task: Task
    targets: np.ndarray
    columns: dict[str, list[str]]
    thumbnails: Callable[[], np.ndarray | None]
    source: str
    recipe: Data
    layout: str
    names: Sequence[str]
    possible_people: list[Choice]
    pixels: dict[View, np.ndarray]
    bits: int | None
    missed: np.ndarray
    fingerprint: str
    findings: list[str]
    parts: tuple["Cohort", ...] = ()

    @property
    def title(self) -> str:
        return _TITLES.get(self.layout, PurePath(self.source).name)

    @property
    def mirror_rule(self) -> MirrorRule | None:
        """What the user, or else the layout, says that mirroring does to the label."""
        if self.recipe.mirrored is not None:
            return self.recipe.mirrored
        if self.label == "subject":
            return "keep"
        return self._layout_mirror_rules.get(self.label)

    @property
    def _layout_mirror_rules(self) -> Mapping[str, MirrorRule]:
        if self.layout not in LAYOUTS:
            return {}
        return LAYOUTS[self.layout].mirrored

    def mirror_classes(self) -> np.ndarray:
        """The position of each class's mirror image, or `NO_CLASS`."""
        return mirror_classes(self.classes, self.mirror_rule)

    def mirror_signs(self) -> np.ndarray:
        """What mirroring multiplies each column of values by."""
        return targets.mirror_signs(self.task.names, self.recipe.mirrored, self._layout_mirror_rules)

    def mirrored_targets(self) -> tuple[np.ndarray, np.ndarray]:
        """The target of each image's mirror image, and whether it has one."""
        if self.task.is_regression:
            return self.targets * self.mirror_signs(), np.ones(len(self.targets), bool)
        classes = self.mirror_classes()[self.targets]
        return classes, classes != NO_CLASS

    def __getstate__(self) -> dict:
        """What a worker needs, which is not the way back to the files."""
        return vars(self) | {"thumbnails": None, "parts": ()}


def gather(faces: Faces, spec: Data, views: Iterable[View]) -> Cohort:
    """Choose the rows and the label, decode each view, and audit the lot."""
    recipe = _recipe(faces, spec)
    faces = select(faces, spec.model_copy(update={"label": recipe.label}))
    labelled_by = targets.label_columns(faces, recipe)
    faces = faces.without(targets.unusable_rows(faces, labelled_by, recipe), recipe.skip_bad)
    class_column = None if recipe.task == "regression" else labelled_by[0]
    views = list(views)
    examined = audit.examine(faces, class_column, views, recipe.skip_bad)
    faces = examined.faces

    task, values, strata, notices = targets.read_targets(faces, labelled_by, recipe)
    classes = [] if task.is_regression else list(task.names)
    people, subjects = _encode_people(faces)
    coordinates = [faces.table[name].to_numpy(float).tobytes() for name in COORDINATES if name in faces.table]
    fingerprint = digest(examined.reader.fingerprint(), classes, np.ascontiguousarray(values), subjects, coordinates)
    findings = audit.account(faces, labelled_by, task, values) + notices + audit.findings(examined, class_column)
    return Cohort(
        source=faces.source,
        recipe=recipe,
        layout=faces.layout,
        label=" and ".join(labelled_by),
        task=task,
        targets=values,
        columns=_other_columns(faces, labelled_by),
        thumbnails=partial(examined.reader.thumbnails, views[0], faces.regions(views[0])),
        names=examined.reader.names,
        classes=classes,
        labels=strata,
        people=people,
        subjects=subjects,
        possible_people=audit.possible_people(faces, labelled_by),
        roles=np.array(faces.column("split")) if "split" in faces.table else None,
        pixels={view: seen.pixels for view, seen in examined.seen.items()},
        bits=examined.bits,
        missed=examined.missed,
        copies=examined.copies,
        fingerprint=fingerprint,
        findings=findings,
    )


def _encode_people(faces: Faces) -> tuple[list[str], np.ndarray]:
    """The people's names, and each row's position among them. Unknown people make each row its own person."""
    if "subject" not in faces.table:
        return [], np.arange(len(faces))
    return encode(faces.column("subject"))


def _other_columns(faces: Faces, labelled_by: Sequence[str]) -> dict[str, list[str]]:
    """The label columns that neither are predicted nor repeat one that is."""
    predicted = [faces.column(name) for name in labelled_by]
    columns = {name: faces.column(name) for name in faces.label_columns[:_MOST_OTHER_COLUMNS]}
    return {name: values for name, values in columns.items() if values not in predicted}


def _recipe(faces: Faces, spec: Data) -> Data:
    """The `[data]` that would read these rows again, for an export: what `load` was given, and the sweep's keys."""
    keys = {**faces.options, **spec.with_absolute_root().model_dump(exclude_defaults=True)}
    keys["source"] = None if faces.source == IN_MEMORY else faces.source
    for key in _TABLE_KEYS:
        keys[key] = {**faces.options.get(key, {}), **getattr(spec, key)}
    return Data.checked(keys)
