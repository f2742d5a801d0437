"""The faces of one sweep, as arrays: pixels for each view, class and person numbers, and the audit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from jaxface.data import audit
from jaxface.data.columns import BOX, EYES
from jaxface.data.faces import Faces
from jaxface.errors import InputError, some
from jaxface.spec.schema import Data, View
from jaxface.system import digest

MAX_CLASSES = 10_000


@dataclass(frozen=True, eq=False)
class Cohort:
    """`labels` and `subjects` index `classes` and `people`. Unknown people make each image its own person."""

    source: str
    recipe: Data
    layout: str
    label: str
    names: Sequence[str]
    classes: list[str]
    labels: np.ndarray
    people: list[str]
    subjects: np.ndarray
    roles: np.ndarray | None
    pixels: dict[View, np.ndarray]
    missed: np.ndarray
    copies: np.ndarray
    fingerprint: str
    findings: list[str]

    @property
    def title(self) -> str:
        return {"demo": "synthetic demo faces", "cmu": "CMU Face Images"}.get(self.layout, PurePath(self.source).name)


def gather(faces: Faces, spec: Data, views: Iterable[View]) -> Cohort:
    """Choose the rows and the label, decode each view, and audit the lot."""
    faces = faces.where(spec.where, spec.exclude)
    label = choose_label(faces, spec.label)
    faces = _without_blanks(faces, [label, *(["subject"] if "subject" in faces.table else [])], spec.skip_bad)
    classes, labels = number(faces.column(label))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{label} has {len(classes):,} class(es) ({some(classes, 3)}), but a sweep needs from 2 to "
            f"{MAX_CLASSES:,}; check data.label and data.where."
        )
    people, subjects = number(faces.column("subject")) if "subject" in faces.table else ([], np.arange(len(faces)))
    reader = faces.reader()
    seen = {view: faces.see(view, label, reader) for view in views}
    copies = audit.find_copies(view.pixels for view in seen.values())
    places = [faces.table[name].to_numpy(float).tobytes() for name in (*EYES, *BOX) if name in faces.table]
    return Cohort(
        source=faces.source,
        recipe=_recipe(faces, spec),
        layout=faces.layout,
        label=label,
        names=reader.names,
        classes=classes,
        labels=labels,
        people=people,
        subjects=subjects,
        roles=np.array(faces.column("split")) if "split" in faces.table else None,
        pixels={view: seen[view].pixels for view in seen},
        missed=np.any([view.missed for view in seen.values()], axis=0),
        copies=copies,
        fingerprint=digest(reader.fingerprint(), classes, labels, subjects, places),
        findings=audit.findings(faces, label, seen.values(), copies),
    )


def _recipe(faces: Faces, spec: Data) -> Data:
    """The `[data]` that would read these rows again, for an export."""
    keys = {**faces.options, **spec.model_dump(exclude_defaults=True), "source": faces.source}
    tests = {key: {**faces.options.get(key, {}), **getattr(spec, key)} for key in ("where", "exclude")}
    return Data.checked(keys | tests)


def choose_label(faces: Faces, asked: str | None) -> str:
    """The column asked for; or else `label`, CMU's `pose`, or the only one there is."""
    columns = faces.label_columns
    if asked in (None, "label") and "label" not in columns and (len(columns) == 1 or faces.layout in ("cmu", "demo")):
        return columns[0]
    return faces.find_column(asked or "label", "data.label")


def number(values: list[str]) -> tuple[list[str], np.ndarray]:
    """The distinct names in natural order (2 before 10), and each value's position among them."""

    def natural(name: str) -> tuple[list, str]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,18})", name))], name

    names = sorted(set(values), key=natural)
    position = {name: i for i, name in enumerate(names)}
    return names, np.array([position[value] for value in values])


def _without_blanks(faces: Faces, columns: list[str], skip: bool) -> Faces:
    for column in columns:
        if "" in (values := faces.column(column)):
            blank = np.array(values) == ""
            names = faces.table["path"][blank]
            if not skip or blank.all():
                raise InputError(
                    f"{column} is blank for {some(names)}; fill it in, or skip such rows with data.skip_bad = true."
                )
            faces = replace(faces.take(~blank), skipped=(*faces.skipped, *(f"{name}: no {column}" for name in names)))
    return faces
