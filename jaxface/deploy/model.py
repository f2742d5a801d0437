"""A fitted pipeline, and its file: an `.npz` of plain arrays with a JSON header."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxface import __version__
from jaxface.base.errors import InputError, listing, some
from jaxface.base.terminal import say
from jaxface.config.build import make_estimator, make_preprocessing
from jaxface.config.files import SweepLike
from jaxface.config.saved import own_keys, restore
from jaxface.config.settings import Setting
from jaxface.data.storage.cache import write_whole
from jaxface.data.storage.limits import open_npz
from jaxface.deploy import drawing, table
from jaxface.deploy import people as naming
from jaxface.deploy.overwrite import MODEL_FORMAT, check_replaceable
from jaxface.deploy.people import People
from jaxface.deploy.queries import Habits, Queries, people_in_table, read_queries
from jaxface.deploy.sightings import Sighting, Viewer
from jaxface.interfaces.task import Task
from jaxface.interfaces.transform import State

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
_ROWS_AT_ONCE = 2048
_EXPECTED = "a model from `jaxface export`"


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A setting that was fitted on all its data, ready for new images. `export` and `load_model` return one.

    Attributes:
        label: the name of the column that it predicts.
        classes: the names of the classes, in the order of their scores. It is empty in regression.
        task: the names of the outputs, and whether they are classes or values.
        origin: which setting it is and what it was fitted on, in words.
        shape: that of one input image, or of one row of features.
        setting: the value of every key, from the image's size to the training.
        saved_setting: the setting as its sweep had it, in JSON.
        states: what each step of the preprocessing learnt.
        arrays: the estimator's, such as each layer's `weights_<i>` and `bias_<i>`, stacked over seeds.
        habits: how the training data was read, so that new images are read in the same way.

    Example:
        >>> model = jaxface.export(results, variant="pca")
        >>> model.classes
        ['left', 'right', 'straight', 'up']
        >>> model.shape
        (15, 16)
    """

    setting: Setting
    saved_setting: str
    label: str
    task: Task
    shape: tuple[int, ...]
    states: tuple[State, ...]
    arrays: dict[str, np.ndarray]
    origin: str
    habits: Habits

    @property
    def classes(self) -> list[str]:
        return [] if self.task.is_regression else list(self.task.names)

    def predict(
        self, images: Any, people: People = None, *, every: int = 1, draw: str | os.PathLike[str] | None = None
    ) -> "pd.DataFrame":
        """Predict for new images or videos.

        Args:
            images: a path or a list of them, what `jaxface.load` returned, or an array of grey or RGB images.
            people: for a model that centres each person, a pattern such as `"{subject}/*"` or a name for each image.
            every: of a video, take one frame in so many.
            draw: a new or empty folder, for copies of the images with the boxes and predictions drawn on them.

        Returns:
            A row for each face that the model's detector finds, or for each image: its `label` and a `score_<class>`
            for each class, or a column for each value. For labelled data, `attrs["metrics"]` has the scores.

        Example:
            >>> model = jaxface.export(results, variant="pca")
            >>> model.predict(faces.images()[:2])["label"].tolist()
            ['left', 'left']
        """
        import pandas as pd

        columns, checked = self.tabulate(images, people, every, draw)
        frame = pd.DataFrame(columns)
        if checked is not None:
            frame.attrs["metrics"] = checked.metrics
        return frame

    def tabulate(
        self, images: Any, people: People, every: int, draw: str | os.PathLike[str] | None
    ) -> tuple[table.Columns, table.Checked | None]:
        """What `predict` returns, in lists, and how it compares with any labels that the images have."""
        if not isinstance(every, int) or every < 1:
            raise InputError(f"every = {every!r}, but it should be a whole number from 1.")
        view = self.setting.view
        if len(self.shape) > 1:
            view = view._replace(height=self.shape[0], width=self.shape[1])
        elif draw is not None:
            raise InputError("this model takes features, so there are no images to draw on.")
        if draw is not None:
            drawing.check_folder(Path(draw))
        queries = read_queries(images, view, self.shape, self.habits)

        # A table's label and person are those of the image's largest face, as in training.
        viewer = Viewer(queries, view, self.habits.bits, every_face=queries.faces is None and not self._is_centred)
        sightings = viewer.sightings(every)
        faults = [f"{queries.names[sighting.query]}: {sighting.error}" for sighting in sightings if sighting.error]
        if len(faults) == len(sightings):
            raise InputError(f"{len(faults):,} file(s) cannot be used:{listing(faults)}")
        if faults:
            say(f"{len(faults):,} file(s) could not be used, and have no prediction: {some(faults, 5, '; ')}.")

        scores = self._scores(sightings, self._subjects(images, queries, sightings, people))
        columns = table.to_columns(queries.names, sightings, scores, self.task, viewer.detects)
        checked = None
        if queries.faces is not None and len(sightings) == len(queries.faces):
            checked = table.check(queries.faces, scores, self.task, self.label, self.habits.rename)
        if draw is not None:
            drawing.draw_all(Path(draw), queries, sightings, scores, self.task, viewer.bits)
        return columns | ({} if checked is None else checked.truth), checked

    def _scores(self, sightings: list[Sighting], subjects: np.ndarray | None) -> np.ndarray:
        """(sighting, output), with NaN where there was nothing to see."""
        preprocessing = make_preprocessing(self.setting, self.task)
        estimator = make_estimator(self.setting)
        seen = [row for row, sighting in enumerate(sightings) if sighting.pixels is not None]
        scores = np.full((len(sightings), self.task.outputs), np.nan)
        at_once = _ROWS_AT_ONCE if subjects is None else len(sightings)  # a person's mean needs all their images
        for start in range(0, len(seen), at_once):
            rows = seen[start : start + at_once]
            x = preprocessing.apply(self.states, np.array([sightings[row].pixels for row in rows]), subjects)
            outputs = estimator.predict_exported(self.arrays, estimator.inputs(x), self.task)
            scores[rows] = preprocessing.restore(self.states, outputs)
        return scores

    def _subjects(self, images: Any, queries: Queries, sightings: list[Sighting], given: People) -> np.ndarray | None:
        """For a centred model, a number for the person of each sighting that has pixels."""
        if not self._is_centred:
            return None
        people = self._people(images, queries, given)
        seen = [sighting.query for sighting in sightings if sighting.pixels is not None]
        names = [queries.names[query] for query in seen]
        return naming.number_people(names, None if people is None else [people[query] for query in seen])

    def describe(self) -> str:
        """Say what the model is, and what to know before sharing or using its file.

        Returns:
            The sentences that `jaxface export` prints.

        Example:
            >>> model = jaxface.export(results, variant="pca")
            >>> model.describe().partition(":")[0]
            'A model (knn) of the pose (left, right, straight, up)'
        """
        classes = f" ({', '.join(self.classes)})" if self.classes else ""
        text = f"A model ({self.setting.model['kind']}) of the {self.label}{classes}: {self.origin}."
        if "features" in self.arrays:
            text += " The file holds the features of training images, so share it only as you would the images."
        elif self.setting.value("projection.kind") != "none":
            text += " Its projection is made of the training images' features, and may reveal them."
        if self._is_centred:
            text += " It centres each person on their own mean, so it needs several varied images of each."
        if {key.partition(".")[0] for key in own_keys(json.loads(self.saved_setting))} - {"train"}:
            text += " The file holds no code, so pass your network or sweep again to use it."
        return text

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one `.npz` file, which holds arrays and no code.

        Args:
            path: the file. An earlier model there is replaced, but any other file is refused.

        Returns:
            Nothing.

        Example:
            >>> jaxface.export(results, variant="pca").save("saved.npz")
            >>> jaxface.load_model("saved.npz").label
            'pose'
        """
        check_replaceable(path)
        header = {
            "format": MODEL_FORMAT,
            "format_version": FORMAT_VERSION,
            "jaxface": __version__,
            "label": self.label,
            "classes": self.classes,
            "targets": self.task.names if self.task.is_regression else [],
            "shape": self.shape,
            "origin": self.origin,
            "setting": json.loads(self.saved_setting),
            "holds_training_features": "features" in self.arrays,
            "habits": self.habits._asdict(),
        }
        learnt = {name: array for state in self.states for name, array in state.items()}
        if clashes := {"header", *learnt} & self.arrays.keys():
            raise InputError(f"the model's parameter {min(clashes)} has a name that the file needs; rename it.")
        write_whole(Path(path), {"header": np.array(json.dumps(header)), **learnt, **self.arrays})

    @property
    def _is_centred(self) -> bool:
        return self.setting.features["center"] == "person"

    def _people(self, images: Any, queries: Queries, given: People) -> list[str] | None:
        """What the caller says; or else the images' own table, the training data's pattern or a known layout."""
        if given is not None:
            return naming.given_people(queries.names, given)
        found = None
        if queries.faces is not None and "subject" in queries.faces.table:
            found = queries.faces.column("subject")
        if found is None and self.habits.pattern:
            found = naming.people_by_pattern(queries.names, self.habits.pattern, self.classes)
        return found or naming.people_by_layout(queries.names) or people_in_table(images, self.habits)


def load_model(path: str | os.PathLike[str], network: Any = None, *, sweep: SweepLike | None = None) -> Model:
    """Open a file that `export` wrote. Nothing in it is executed, and nothing that it names is imported.

    Args:
        path: the file.
        network: your own `Network` or `Estimator`, if the model is one.
        sweep: the sweep that was run, in place of `network`. A model with your own features needs it.

    Returns:
        The `Model`.

    Example:
        >>> exported = jaxface.export(results, "pose.npz", variant="pca")
        >>> jaxface.load_model("pose.npz").classes
        ['left', 'right', 'straight', 'up']
    """
    if not (path := Path(path)).is_file():
        raise InputError(f"the model {path} does not exist; make one with `jaxface export`.")
    arrays = open_npz(path, _EXPECTED)
    try:
        header = json.loads(str(arrays.pop("header")))
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {header['format_version']}, "
                f"but this jaxface reads up to {FORMAT_VERSION}; upgrade jaxface."
            )
        if set(arrays.pop("_names")) != {"header", *arrays}:
            raise KeyError("an array")
        saved_setting = json.dumps(header["setting"])
        targets = header.get("targets", [])
        task = Task(tuple(targets or header["classes"]), is_regression=bool(targets))
        setting = restore(saved_setting, network, sweep, is_trained=True, is_regression=task.is_regression)
        states = tuple(
            {name: arrays.pop(name) for name in step.saved} for step in make_preprocessing(setting, task).steps
        )
        return Model(
            setting=setting,
            saved_setting=saved_setting,
            label=header["label"],
            task=task,
            shape=tuple(header["shape"]),
            states=states,
            arrays=arrays,
            origin=header["origin"],
            habits=Habits(**header.get("habits", {})),
        )
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"cannot read {path} ({error!r}): it is damaged, or not {_EXPECTED}.") from None


def predict(
    model: Model | str | os.PathLike[str],
    images: Any,
    people: People = None,
    *,
    every: int = 1,
    draw: str | os.PathLike[str] | None = None,
    network: Any = None,
    sweep: SweepLike | None = None,
) -> "pd.DataFrame":
    """Predict for new images or videos, with a model or its file.

    Args:
        model: a `Model`, or the file that `export` wrote.
        images, people, every, draw: as for `Model.predict`.
        network, sweep: as for `load_model`, if `model` is a file.

    Returns:
        The DataFrame of `Model.predict`, with a row for each face or image.

    Example:
        >>> exported = jaxface.export(results, "pose.npz", variant="pca")
        >>> jaxface.predict("pose.npz", faces.images()[:2])["label"].tolist()
        ['left', 'left']
    """
    if not isinstance(model, Model):
        model = load_model(model, network, sweep=sweep)
    return model.predict(images, people, every=every, draw=draw)
