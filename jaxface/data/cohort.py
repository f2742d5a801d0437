"""The faces of one sweep, as arrays: pixels for each view, class and person numbers, and the audit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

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
        return np.array(self.people)[self.subjects] if self.people else np.full(len(self.subjects), "")


@dataclass(frozen=True, eq=False)
class Cohort(Population):
    """A population of faces, with their pixels.

    Attributes:
        targets: (image,) classes, or (image, column) values.
        columns: the table's other columns, to break results down by.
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
        titles = {"demo": "synthetic demo faces", "cmu": "CMU Face Images", "pointing04": "Pointing'04"}
        return titles.get(self.layout, PurePath(self.source).name)

    @property
    def mirror_rule(self) -> MirrorRule | None:
        """What the user, or else the layout, says that mirroring does to the label."""
        if self.recipe.mirrored is not None:
            return self.recipe.mirrored
        if self.label == "subject":
            return "keep"
        return LAYOUTS[self.layout].mirrored.get(self.label) if self.layout in LAYOUTS else None

    def mirror_classes(self) -> np.ndarray:
        return mirror_classes(self.classes, self.mirror_rule)

    def mirror_signs(self) -> np.ndarray:
        known = LAYOUTS[self.layout].mirrored if self.layout in LAYOUTS else {}
        return targets.mirror_signs(self.task.names, self.recipe.mirrored, known)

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
    others = {name: faces.column(name) for name in faces.label_columns[:_MOST_OTHER_COLUMNS]}
    truths = [faces.column(name) for name in labelled_by]
    people, subjects = encode(faces.column("subject")) if "subject" in faces.table else ([], np.arange(len(faces)))
    places = [faces.table[name].to_numpy(float).tobytes() for name in COORDINATES if name in faces.table]
    return Cohort(
        source=faces.source,
        recipe=recipe,
        layout=faces.layout,
        label=" and ".join(labelled_by),
        task=task,
        targets=values,
        columns={name: column for name, column in others.items() if column not in truths},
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
        fingerprint=digest(examined.reader.fingerprint(), classes, np.ascontiguousarray(values), subjects, places),
        findings=audit.account(faces, labelled_by, task, values) + notices + audit.findings(examined, class_column),
    )


def _recipe(faces: Faces, spec: Data) -> Data:
    """The `[data]` that would read these rows again, for an export: what `load` was given, and the sweep's keys."""
    keys = {**faces.options, **spec.model_dump(exclude_defaults=True)}
    keys["source"] = None if faces.source == IN_MEMORY else faces.source
    if spec.root:
        keys["root"] = str(Path(spec.root).expanduser().resolve())
    for key in ("where", "exclude", "columns", "rename"):
        keys[key] = {**faces.options.get(key, {}), **getattr(spec, key)}
    return Data.checked(keys)
