"""The faces of one sweep, as arrays: pixels for each view, class and person numbers, and the audit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from jaxface.data import audit
from jaxface.data.columns import COORDINATES
from jaxface.data.faces import IN_MEMORY, Faces
from jaxface.data.mirroring import mirror_classes
from jaxface.data.names import encode
from jaxface.data.options import Data, MirrorRule, View
from jaxface.data.selection import choose_label, select
from jaxface.data.sources.layouts import LAYOUTS
from jaxface.errors import Choice, InputError, some
from jaxface.system import digest

MAX_CLASSES = 10_000


@dataclass(frozen=True, eq=False)
class Population:
    """What it takes to divide rows into folds.

    Attributes:
        labels, subjects: each row's position in `classes` and `people`. Unknown people make each row its own person.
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
    """A population of faces, with their pixels."""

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


def gather(faces: Faces, spec: Data, views: Iterable[View]) -> Cohort:
    """Choose the rows and the label, decode each view, and audit the lot."""
    recipe = _recipe(faces, spec)
    faces = select(faces, spec.model_copy(update={"label": recipe.label}))
    label = choose_label(faces, recipe.label)
    for column in (label, "subject", "split"):
        if column in faces.table:
            blank = {row: f"its {column} is blank" for row, value in enumerate(faces.column(column)) if not value}
            faces = faces.without(blank, recipe.skip_bad)
    examined = audit.examine(faces, label, list(views), recipe.skip_bad)
    faces = examined.faces

    classes, labels = encode(faces.column(label))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{label} has {len(classes):,} class(es) ({some(classes, 3)}), but a sweep needs from 2 to "
            f"{MAX_CLASSES:,}; check data.label and data.where."
        )
    people, subjects = encode(faces.column("subject")) if "subject" in faces.table else ([], np.arange(len(faces)))
    places = [faces.table[name].to_numpy(float).tobytes() for name in COORDINATES if name in faces.table]
    return Cohort(
        source=faces.source,
        recipe=recipe,
        layout=faces.layout,
        label=label,
        names=examined.reader.names,
        classes=classes,
        labels=labels,
        people=people,
        subjects=subjects,
        possible_people=audit.possible_people(faces, label),
        roles=np.array(faces.column("split")) if "split" in faces.table else None,
        pixels={view: seen.pixels for view, seen in examined.seen.items()},
        bits=examined.bits,
        missed=examined.missed,
        copies=examined.copies,
        fingerprint=digest(examined.reader.fingerprint(), classes, labels, subjects, places),
        findings=audit.account(faces, label) + audit.findings(examined, label),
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
