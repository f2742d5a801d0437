"""A sweep joined to its data: everything that is settled, and checked, before any training."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxface.base.digests import digest
from jaxface.base.errors import Choice, InputError, ask
from jaxface.base.terminal import say
from jaxface.config.build import make_estimator, make_preprocessing
from jaxface.config.grid import Sweep, check_size
from jaxface.config.settings import Setting
from jaxface.config.suit import suit
from jaxface.data.cohort import Cohort, gather
from jaxface.data.faces import Faces
from jaxface.data.labels.targets import class_count_error
from jaxface.data.options import SPLIT_KINDS, Data, TestData, View
from jaxface.data.second_source import join
from jaxface.data.sources.opening import Source, open_source
from jaxface.data.splits import Splits, make_splits
from jaxface.engine.experiment import Experiment
from jaxface.engine.plan import Plan
from jaxface.estimators.baselines import baselines_for
from jaxface.interfaces.keys import show
from jaxface.interfaces.metrics import choose_metric
from jaxface.interfaces.records import Trial
from jaxface.networks.network import Network
from jaxface.results.design import Design
from jaxface.results.tested import COLUMN_PREFIX
from jaxface.running.runner import Description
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
        return Pipeline(self.cohort, self.sweep.report.faces, self.sweep.split.seed)

    def experiment(self, keep_params: bool = False) -> Experiment:
        """A trial for each distinct setting, and then the baselines."""
        sizes = Counter(row.variant for row in self.sweep.rows)
        rivals = {row.setting for row in self.sweep.rows if sizes[row.variant] > 1}
        preprocessings: dict[tuple, Preprocessing] = {}
        trials = []
        for setting, name in self.settings.items():
            tables = (
                setting.image,
                setting.augment,
                setting.features,
                setting.projection,
                setting.train.get("loss"),
                setting.train.get("people"),
            )
            if tables not in preprocessings:
                preprocessings[tables] = make_preprocessing(setting, self.cohort.task)
            estimator = make_estimator(setting)
            trials.append(
                Trial(
                    name=name, preprocessing=preprocessings[tables], estimator=estimator, has_rivals=setting in rivals
                )
            )
        raw = Preprocessing(self.sweep.rows[0].setting.view)
        for name, estimator in baselines_for(self.cohort.task).items():
            trials.append(Trial(name=name, preprocessing=raw, estimator=estimator, is_baseline=True))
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
            metric=choose_metric(self.sweep.metric, self.cohort.task),
            targets=self.cohort.targets,
        )

    @property
    def description(self) -> Description:
        pixels_of = self._pixels_of if self.sweep.report.faces else None
        return Description(self.design, self.coords(), self.attrs(), self.identity, pixels_of)

    def _pixels_of(self, setting: int) -> np.ndarray:
        return self.cohort.pixels[self.sweep.rows[setting].setting.view]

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
        columns = {
            f"{COLUMN_PREFIX}{number:02}": ("image", np.array(values, object), {"name": name})
            for number, (name, values) in enumerate(cohort.columns.items())
        }
        return columns | {
            "resolved": ("setting", np.array([self.settings[row.setting] for row in self.sweep.rows], object)),
            "path": ("image", np.array(cohort.names, object)),
            "subject": ("image", cohort.subject_names),
            "face_missed": ("image", cohort.missed),
        }

    def attrs(self) -> dict[str, Any]:
        sweep, cohort = self.sweep, self.cohort
        attrs = {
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
            "holds": "images" if next(iter(cohort.pixels.values())).ndim > 2 else "features",
        }
        if cohort.parts:
            first, second = cohort.parts
            attrs["train_fingerprint"] = first.fingerprint
            attrs["test_data"] = second.recipe.model_dump_json(exclude_defaults=True)
            attrs["test_data_title"] = second.title
            attrs["test_data_layout"] = second.layout
        return attrs


def _name(value: Any) -> str:
    return value.title if isinstance(value, Network) else show(value)[:100]


def open_faces(spec: Data, data: DataLike) -> Faces:
    return data if isinstance(data, Faces) else open_source(spec, data)


def prepare(sweep: Sweep, data: DataLike, test_data: DataLike = None) -> Study:
    views = dict.fromkeys(row.setting.view for row in sweep.rows)
    cohort = gather(open_faces(sweep.data, data), sweep.data, views)
    if cohort.possible_people and sweep.split.by != "image":
        nobody = Choice("Nothing here names them, so one person may be in training and test", {"split.by": "image"})
        raise ask(f"who is pictured in {cohort.source}?", [*cohort.possible_people, nobody])
    if len(cohort.classes) == 1:
        raise class_count_error(cohort.label, cohort.classes)
    choose_metric(sweep.metric, cohort.task)
    if sweep.test_data is not None or test_data is not None:
        cohort = _with_test_data(sweep, cohort, test_data, views)
    sweep, changes = suit(sweep, cohort)
    rivals = len({row.variant for row in sweep.rows}) < len(sweep.rows)
    splits = make_splits(cohort, sweep.split, nested=rivals and sweep.split.select == "nested")
    if cohort.parts:
        splits = splits._replace(description=f"a test on {cohort.parts[1].title}, after training on {cohort.title}")
    _check_training_people(sweep, cohort, splits)
    check_size(len(sweep.rows), len(sweep.seeds), len(splits.outer) + len(splits.inner))
    if not len(splits.outer[0].validation) and (keys := sweep.given & {"train.max_fail", "train.early_stopping"}):
        raise InputError(f"{min(keys)} is set, but there are no validation people; set split.validation = 0.25, say.")
    return Study(sweep, cohort, splits, cohort.findings + splits.findings + changes)


def _with_test_data(sweep: Sweep, cohort: Cohort, data: DataLike, views: Iterable[View]) -> Cohort:
    """The second source has the first one's task and label, unless it names its own."""
    if dealing := [key for key in SPLIT_KINDS if sweep.split.model_dump()[key] is not None]:
        raise InputError(f"[test_data] is the test, so split.{dealing[0]} has nothing to do; remove it.")
    given = sweep.test_data or TestData()
    keys = {"label": cohort.recipe.label, **given.model_dump(exclude_defaults=True), "task": cohort.recipe.task}
    keys.pop("shared_people", None)
    try:
        faces = open_faces(Data.checked(keys), data)
        if given.label is None and "label" in faces.options:
            keys["label"] = faces.options["label"]
        elif keys["label"] is None and cohort.label in faces.table:
            keys["label"] = cohort.label
        second = gather(faces, Data.checked(keys), views)
    except InputError as error:
        raise InputError(
            "in [test_data]: " + re.sub(r"\bdata\.(?=[a-z_.]+( =| names))", "test_data.", str(error))
        ) from None
    return join(cohort, second, given.shared_people)


def _check_training_people(sweep: Sweep, cohort: Cohort, splits: Splits) -> None:
    if not (asked := max(row.setting.train.get("people", 0) for row in sweep.rows)):
        return
    if splits.by != "subject":
        raise InputError("train.people counts training people, so it needs a split by known people.")
    fewest = min(len(np.unique(cohort.subjects[fold.train])) for fold in splits.outer)
    if asked > fewest:
        raise InputError(
            f"train.people = {asked}, but a fold has only {fewest} training people; use {fewest} or fewer."
        )
