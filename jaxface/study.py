"""A sweep joined to its data: everything that is settled, and checked, before any training."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxface.config.build import make_estimator, make_preprocessing
from jaxface.config.grid import Sweep, check_size
from jaxface.config.settings import Setting
from jaxface.data.cohort import Cohort, gather
from jaxface.data.faces import Faces
from jaxface.data.options import Data
from jaxface.data.sources.opening import Source, open_source
from jaxface.data.splits import Splits, make_splits
from jaxface.engine.experiment import Experiment
from jaxface.engine.plan import Plan
from jaxface.errors import Choice, InputError, ask
from jaxface.estimators.baselines import BASELINES
from jaxface.interfaces.keys import show
from jaxface.interfaces.records import Trial
from jaxface.networks.network import Network
from jaxface.results.collect import Design
from jaxface.runner import Description
from jaxface.system import digest, say
from jaxface.transforms.pipeline import Pipeline, Preprocessing

DataLike = Faces | Source | None
# The settings with users' own objects that this process has run, by their trial's key, so that they can be exported.
OWN_SETTINGS: dict[Any, Setting] = {}


@dataclass(frozen=True)
class Study:
    """Variants may share a setting, which is then trained once."""

    sweep: Sweep
    cohort: Cohort
    splits: Splits
    findings: list[str]

    @cached_property
    def settings(self) -> dict[Setting, str]:
        """The distinct settings, each with its JSON."""
        return {setting: setting.to_json() for setting in dict.fromkeys(row.setting for row in self.sweep.rows)}

    @cached_property
    def source(self) -> Pipeline:
        return Pipeline(self.cohort, self.sweep.report.faces)

    def experiment(self, keep_params: bool = False) -> Experiment:
        """A trial for each distinct setting, and then the baselines."""
        sizes = Counter(row.variant for row in self.sweep.rows)
        rivals = {row.setting for row in self.sweep.rows if sizes[row.variant] > 1}
        preprocessings: dict[tuple, Preprocessing] = {}
        trials = []
        for setting, name in self.settings.items():
            tables = setting.image, setting.augment, setting.features, setting.projection
            if tables not in preprocessings:
                preprocessings[tables] = make_preprocessing(setting)
            estimator = make_estimator(setting)
            trials.append(
                Trial(
                    name=name, preprocessing=preprocessings[tables], estimator=estimator, has_rivals=setting in rivals
                )
            )
        raw = Preprocessing(self.sweep.rows[0].setting.view)
        for name, estimator in BASELINES.items():
            trials.append(Trial(name=f"{name} {raw.view}", preprocessing=raw, estimator=estimator, is_baseline=True))
        return Experiment(
            source=self.source,
            trials=trials,
            outer=self.splits.outer,
            inner=self.splits.inner,
            seeds=self.sweep.seeds,
            data_key=digest(self.cohort.fingerprint, self.cohort.label, self.cohort.mirror_rule),
            keep_params=keep_params,
        )

    def remember_own(self, plan: Plan) -> None:
        for key, (setting, text) in zip(plan.keys, self.settings.items(), strict=False):
            if "(own)" in text or '{"object":' in text:
                OWN_SETTINGS[key] = setting

    @cached_property
    def design(self) -> Design:
        rows = self.sweep.rows
        number = {setting: i for i, setting in enumerate(self.settings)}
        return Design(
            variants=[row.variant for row in rows],
            distinct=np.array([number[row.setting] for row in rows]),
            swept={key: [row.setting.value(key) for row in rows] for key in self.sweep.swept},
            seeds=self.sweep.seeds,
            outer=self.splits.outer,
            inner=self.splits.inner,
            epochs=max(setting.train.get("epochs", 0) for setting in self.settings),
            task=self.source.task,
            targets=self.cohort.labels,
        )

    @property
    def description(self) -> Description:
        return Description(self.design, self.coords(), self.attrs(), self.identity)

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
            "resolved": ("setting", np.array([self.settings[row.setting] for row in self.sweep.rows], object)),
            "path": ("image", np.array(cohort.names, object)),
            "subject": ("image", cohort.subject_names),
            "face_missed": ("image", cohort.missed),
        }

    def attrs(self) -> dict[str, Any]:
        sweep, cohort = self.sweep, self.cohort
        return {
            "title": sweep.title,
            "name": sweep.name,
            "sweep": json.dumps(sweep.document, default=_name),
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


def _name(value: Any) -> str:
    return value.title if isinstance(value, Network) else show(value)[:100]


def open_faces(spec: Data, data: DataLike) -> Faces:
    return data if isinstance(data, Faces) else open_source(spec, data)


def prepare(sweep: Sweep, data: DataLike) -> Study:
    views = dict.fromkeys(row.setting.view for row in sweep.rows)
    cohort = gather(open_faces(sweep.data, data), sweep.data, views)
    if cohort.possible_people and sweep.split.by != "image":
        nobody = Choice("Nothing here names them, so one person may be in training and test", {"split.by": "image"})
        raise ask(f"who is pictured in {cohort.source}?", [*cohort.possible_people, nobody])
    sweep, left_out = _check_centring(sweep, cohort)
    rivals = len({row.variant for row in sweep.rows}) < len(sweep.rows)
    splits = make_splits(cohort, sweep.split, nested=rivals and sweep.split.select == "nested")
    check_size(len(sweep.rows), len(sweep.seeds), len(splits.outer) + len(splits.inner))
    if not len(splits.outer[0].validation) and (keys := sweep.given & {"train.max_fail", "train.early_stopping"}):
        raise InputError(f"{min(keys)} is set, but there are no validation people; set split.validation = 0.25, say.")
    return Study(sweep, cohort, splits, cohort.findings + splits.findings + left_out + _mirroring(sweep, cohort))


def _check_centring(sweep: Sweep, cohort: Cohort) -> tuple[Sweep, list[str]]:
    """Refuse per-person centring that the data cannot support, or leave it out where it is optional."""
    centred = [row for row in sweep.rows if row.setting.features["center"] == "person"]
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
    if not any(row.setting.augment["mirror"] for row in sweep.rows):
        return []
    changes = [
        f"{name} → {cohort.classes[other] if other >= 0 else 'not used'}"
        for (i, name), other in zip(enumerate(cohort.classes), cohort.mirror_classes(), strict=True)
        if other != i
    ]
    return [
        f"Mirrored copies change their label: {', '.join(changes)}." if changes else "Mirrored copies keep their label."
    ]
