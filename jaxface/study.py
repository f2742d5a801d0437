"""A sweep joined to its data: everything that is settled, and checked, before any training."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxface.data.cohort import Cohort, gather
from jaxface.data.faces import Faces
from jaxface.data.sources.opening import Source, open_source
from jaxface.data.splits import Splits, make_splits
from jaxface.errors import Choice, InputError, ask
from jaxface.features.pipeline import input_shape
from jaxface.results.collect import Design
from jaxface.spec.grid import Sweep, check_size
from jaxface.spec.schema import Data, Setting
from jaxface.system import digest, say

DataLike = Faces | Source | None


@dataclass(frozen=True)
class Study:
    """Variants may share a setting, which is then trained once: `settings` are the distinct ones."""

    sweep: Sweep
    cohort: Cohort
    splits: Splits
    findings: list[str]

    @cached_property
    def settings(self) -> list[Setting]:
        return list(dict.fromkeys(row.setting for row in self.sweep.rows))

    @cached_property
    def design(self) -> Design:
        rows, number = self.sweep.rows, {setting: i for i, setting in enumerate(self.settings)}
        return Design(
            variants=[row.variant for row in rows],
            distinct=np.array([number[row.setting] for row in rows]),
            swept={key: [row.setting.value(key) for row in rows] for key in self.sweep.swept},
            seeds=self.sweep.seeds,
            outer=self.splits.outer,
            inner=self.splits.inner,
            epochs=max(setting.train.epochs or 0 for setting in self.settings),
            classes=self.cohort.classes,
            labels=self.cohort.labels,
        )

    @property
    def chosen_among(self) -> np.ndarray:
        """Whether each distinct setting has rivals within a variant, and so needs inner folds."""
        sizes, needed = Counter(self.design.variants), np.zeros(len(self.settings), bool)
        needed[self.design.distinct[[sizes[name] > 1 for name in self.design.variants]]] = bool(self.splits.inner)
        return needed

    @cached_property
    def split_key(self) -> str:
        return digest(*(rows for fold in self.splits.outer for rows in fold[:3]))

    @property
    def identity(self) -> str:
        """What runs must share to be compared image by image."""
        return digest(self.cohort.fingerprint, self.split_key)

    def announce(self) -> None:
        """Say what was read, before any training."""
        for finding in self.findings:
            say(finding)

    def coords(self) -> dict[str, Any]:
        cohort = self.cohort
        return {
            "resolved": ("setting", np.array([row.setting.to_json() for row in self.sweep.rows], object)),
            "path": ("image", np.array(cohort.names, object)),
            "subject": ("image", np.array(cohort.people or [""])[cohort.subjects * bool(cohort.people)]),
            "face_missed": ("image", cohort.missed),
        }

    def attrs(self) -> dict[str, Any]:
        sweep, cohort = self.sweep, self.cohort
        return {
            "title": sweep.title,
            "name": sweep.name,
            "sweep": json.dumps(sweep.document),
            "data": cohort.recipe.model_dump_json(exclude_defaults=True),
            "data_title": cohort.title,
            "data_layout": cohort.layout,
            "data_fingerprint": cohort.fingerprint,
            "label": cohort.label,
            "split": self.splits.description,
            "split_by": self.splits.by,
            "split_spec": sweep.split.model_dump_json(exclude_none=True),
            "split_fingerprint": self.split_key,
            "select": sweep.split.select,
            "findings": json.dumps(self.findings),
        }


def open_faces(spec: Data, data: DataLike) -> Faces:
    return data if isinstance(data, Faces) else open_source(spec, data)


def prepare(sweep: Sweep, data: DataLike) -> Study:
    views = dict.fromkeys(row.setting.image.view for row in sweep.rows)
    cohort = gather(open_faces(sweep.data, data), sweep.data, views)
    if cohort.possible_people and sweep.split.by != "image":
        nobody = Choice("Nothing here names them, so one person may be in training and test", {"split.by": "image"})
        raise ask(f"who is pictured in {cohort.source}?", [*cohort.possible_people, nobody])
    sweep, left_out = _check_centring(sweep, cohort)
    for setting in {(*row.setting[:4], row.setting.model): row.setting for row in sweep.rows}.values():
        input_shape(setting, cohort)
    rivals = len({row.variant for row in sweep.rows}) < len(sweep.rows)
    splits = make_splits(cohort, sweep.split, nested=rivals and sweep.split.select == "nested")
    check_size(len(sweep.rows), len(sweep.seeds), len(splits.outer) + len(splits.inner))
    if not len(splits.outer[0].validation) and (keys := sweep.given & {"train.max_fail", "train.early_stopping"}):
        raise InputError(f"{min(keys)} is set, but there are no validation people; set split.validation = 0.25, say.")
    return Study(sweep, cohort, splits, cohort.findings + splits.findings + left_out + _mirroring(sweep, cohort))


def _check_centring(sweep: Sweep, cohort: Cohort) -> tuple[Sweep, list[str]]:
    """Refuse per-person centring that the data cannot support, or leave it out where it is optional."""
    centred = [row for row in sweep.rows if row.setting.features.center == "person"]
    if not centred:
        return sweep, []
    if not cohort.people or sweep.split.by == "image":
        cause = (
            "the people are unknown"
            if not cohort.people
            else "the split is by image, so a mean would mix in test images"
        )
    elif (counts := np.bincount(cohort.subjects)).min() < 2:
        cause = f"{cohort.people[counts.argmin()]} has only one image"
    elif (np.bincount(np.unique(np.c_[cohort.subjects, cohort.labels], axis=0)[:, 0]) == 1).all():
        cause = "each person shows one class only, which their mean would take away"
    else:
        return sweep, []
    dropped = dict.fromkeys(row.variant for row in centred)
    rest = tuple(row for row in sweep.rows if row.variant not in dropped)
    if not rest or not all(row.optional for row in centred):
        raise InputError(
            f"features.center = 'person' needs several images of each unseen person, but {cause}; use 'none'."
        )
    return replace(sweep, rows=rest), [
        f"The optional variant {name} was left out: it centres each person, but {cause}." for name in dropped
    ]


def _mirroring(sweep: Sweep, cohort: Cohort) -> list[str]:
    if not any(row.setting.augment.mirror for row in sweep.rows):
        return []
    changes = [
        f"{name} → {cohort.classes[other] if other >= 0 else 'not used'}"
        for (i, name), other in zip(enumerate(cohort.classes), cohort.mirror_classes(), strict=True)
        if other != i
    ]
    return [
        f"Mirrored copies change their label: {', '.join(changes)}." if changes else "Mirrored copies keep their label."
    ]
