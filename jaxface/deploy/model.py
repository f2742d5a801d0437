"""A fitted pipeline, and its file: an `.npz` of plain arrays with a JSON header."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxface import __version__
from jaxface.data.cache import write_whole
from jaxface.data.limits import open_npz
from jaxface.deploy import people as naming
from jaxface.deploy.overwrite import MODEL_FORMAT, check_replaceable
from jaxface.deploy.people import People
from jaxface.deploy.queries import Habits, Queries, people_in_table, read_queries
from jaxface.errors import InputError
from jaxface.features.front import Fitted, Front, transform
from jaxface.features.scaling import Scaler
from jaxface.features.subspace import Subspace
from jaxface.spec.schema import Setting

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
_EXPECTED = "a model from `jaxface export`"


@dataclass(frozen=True, eq=False)
class Model:
    """`shape` is that of one input image, or of one row of features.

    `arrays` holds each layer's `weights_<i>` and `bias_<i>`, stacked over seeds, or for `knn` the
    training `features` and `labels`.
    """

    setting: Setting
    label: str
    classes: list[str]
    shape: tuple[int, ...]
    fitted: Fitted
    arrays: dict[str, np.ndarray]
    origin: str
    habits: Habits

    def predict(self, images: Any, people: People = None) -> "pd.DataFrame":
        """A row for each image: its `label`, and a `score_<class>` for each class.

        `images` is a path or a list of them, what `jaxface.load` returned, or an array of grey levels.
        A model that centres each person may need `people`: a pattern such as "{subject}/*", or a name for each image.
        """
        import pandas as pd

        return pd.DataFrame(self.columns(images, people))

    def columns(self, images: Any, people: People = None) -> dict[str, list]:
        names, pixels, _, missed = queries = read_queries(images, self.setting.image.view, self.shape, self.habits)
        subjects = None
        if self.setting.features.center == "person":
            subjects = naming.number_people(names, self._people(images, queries, people))
        scores = self._scores(transform(pixels, Front.of(self.setting), self.fitted, subjects))
        columns: dict[str, list] = {"image": names, "label": [self.classes[i] for i in scores.argmax(axis=1)]}
        columns |= {f"score_{name}": scores[:, i].tolist() for i, name in enumerate(self.classes)}
        return columns | ({"face_found": (~missed).tolist()} if self.setting.image.crop == "face" else {})

    def describe(self) -> str:
        text = f"A model ({self.setting.model.kind}) of the {self.label} ({', '.join(self.classes)}): {self.origin}."
        if "features" in self.arrays:
            text += " The file holds the features of every training image, so share it only as you would the images."
        elif self.fitted.subspace is not None:
            text += " Its projection is made of the training images' features, and may reveal them."
        if self.setting.features.center == "person":
            text += " It centres each person on their own mean, so it needs several varied images of each."
        return text

    def save(self, path: str | os.PathLike[str]) -> None:
        check_replaceable(path)
        windows, scaler, subspace = self.fitted
        header = {"format": MODEL_FORMAT, "format_version": FORMAT_VERSION, "jaxface": __version__}
        header |= {name: getattr(self, name) for name in ("label", "classes", "shape", "origin")}
        header |= {"setting": json.loads(self.setting.to_json()), "holds_training_features": "features" in self.arrays}
        header["habits"] = self.habits._asdict()
        arrays = (
            scaler._asdict()
            | (subspace._asdict() if subspace else {})
            | ({} if windows is None else {"windows": windows})
        )
        write_whole(Path(path), {"header": np.array(json.dumps(header)), **arrays, **self.arrays})

    def _people(self, images: Any, queries: Queries, given: People) -> list[str] | None:
        """What the caller says; or else the images' own table, the training data's pattern or a known layout."""
        if given is not None:
            return naming.given_people(queries.names, given)
        found = queries.subjects
        if found is None and self.habits.pattern:
            found = naming.people_by_pattern(queries.names, self.habits.pattern, self.classes)
        return found or naming.people_by_layout(queries.names) or people_in_table(images, self.habits)

    def _scores(self, x: np.ndarray) -> np.ndarray:
        if not self.setting.trains:
            from jaxface.models import knn

            return knn.scores(x, self.arrays["features"], self.arrays["labels"], self.setting.model, len(self.classes))

        from jaxface.features.descriptors import kind_of
        from jaxface.models import network

        features, model = self.setting.features, self.setting.model
        x = x.reshape(len(x), *kind_of(features).layout(features, self.shape)) if model.kind == "convnet" else x
        layers = [(self.arrays[f"weights_{i}"], self.arrays[f"bias_{i}"]) for i in range(len(self.arrays) // 2)]
        return network.ensemble_scores(layers, model, self.setting.train.loss, x)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a file that `export` wrote. Nothing in it is executed."""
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
        subspace = Subspace(arrays.pop("mean"), arrays.pop("basis")) if "basis" in arrays else None
        fitted = Fitted(arrays.pop("windows", None), Scaler(arrays.pop("shift"), arrays.pop("factor")), subspace)
        setting = Setting.from_dict(header["setting"])
        habits = Habits(**header.get("habits", {}))
        shape = tuple(header["shape"])
        return Model(setting, header["label"], header["classes"], shape, fitted, arrays, header["origin"], habits)
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"cannot read {path} ({error!r}): it is damaged, or not {_EXPECTED}.") from None


def predict(model: Model | str | os.PathLike[str], images: Any, people: People = None) -> "pd.DataFrame":
    """`Model.predict`, for a model or its file."""
    return (model if isinstance(model, Model) else load_model(model)).predict(images, people)
