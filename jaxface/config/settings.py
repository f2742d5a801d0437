"""One value for each given key → a complete setting, with the defaults that suit its kinds."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from jaxface.base.errors import InputError
from jaxface.config.images import AUGMENT_KEYS, IMAGE_KEYS, resolve_augment, resolve_image
from jaxface.config.kinds import BUILT_IN, Kind, Kinds
from jaxface.config.values import Given, fill
from jaxface.data.options import View
from jaxface.estimators.descent import GradientDescent
from jaxface.estimators.scikit import is_scikit
from jaxface.interfaces.keys import Count, Keys, Parameters, Share, parameters, show
from jaxface.networks.network import Network
from jaxface.training import optimizers
from jaxface.transforms.projection import projection_keys
from jaxface.transforms.scaling import Scaling

_HISTOGRAMS = ("lbp", "boosted-lbp", "hog")
_CONVNET_TRAINING = {"optimizer": "adam", "loss": "cross-entropy", "batch_size": 32, "epochs": 30}
_REGRESSION_KEYS = ("epsilon", "estimate")
_LINEAR_RATE = 0.001
_UNBOUNDED_LOSS_RATE = 0.03
_RATE_WITHOUT_DEFAULT = 0.001


def _centring(center: Literal["none", "person"] = "none") -> None:
    """The key that turns `Centring` on."""


def _schedule(schedule: optimizers.Schedule = "constant", warmup: Share = 0.0) -> None:
    """The keys that make a schedule of an optimiser's `learning_rate`."""


def _weighting(class_weight: Literal["none", "balanced"] | None = None) -> None:
    """The key that makes each class count the same in a loss."""


def _learning_curve(people: Count | None = None) -> None:
    """The key that limits how many people train, for any model."""


# The keys of each table that belong to no kind.
SHARED_KEYS: dict[str, Parameters] = {
    "image": IMAGE_KEYS,
    "augment": AUGMENT_KEYS,
    "features": parameters(_centring) | parameters(Scaling),
    "projection": {},
    "model": {},
    "train": parameters(GradientDescent, skip=1),
}
SCHEDULE_KEYS = parameters(_schedule)
WEIGHTING_KEYS = parameters(_weighting)
PEOPLE_KEYS = parameters(_learning_curve)


class Setting(NamedTuple):
    """One point of the grid: a whole pipeline, from image to trained model. Each kind in it is a `Kind`."""

    image: Keys
    augment: Keys
    features: Keys
    projection: Keys
    model: Keys
    train: Keys

    @property
    def view(self) -> View:
        return View(**self.image.without(["lighting"]))

    def value(self, key: str) -> Any:
        table, name = key.split(".", 1)
        value = self._asdict()[table].get(name)
        return value.name if isinstance(value, Kind) else value

    def to_json(self) -> str:
        tables = {name: dict(table) for name, table in self._asdict().items()}
        return json.dumps(tables, default=_name_object, separators=(",", ":"), ensure_ascii=False)


def _name_object(value: Any) -> Any:
    return value.name if isinstance(value, Kind) else {"object": show(value)}


class Resolver:
    """Makes the settings of one sweep, and remembers each table, since most settings share most of theirs."""

    def __init__(self, kinds: Kinds, is_regression: bool = False) -> None:
        self._is_regression = is_regression
        self._kinds = kinds
        self._tables: dict[Any, Keys] = {}
        self._train_keys: dict[tuple[Kind, Kind], Parameters] = {}

    def resolve(self, given: Mapping[str, Given]) -> Setting:
        """The setting for `given` (table → key → value). It has no key that its kinds do not use."""

        def table(name: str, make: Callable[..., dict[str, Any]], *context: Any) -> Keys:
            key = name, Keys(given.get(name)), context
            if key not in self._tables:
                self._tables[key] = Keys(make(given.get(name, {}), *context))
            return self._tables[key]

        model = table("model", self._model)
        features = table("features", self._features, model["kind"], model.get("distance") == "chi2")
        setting = Setting(
            image=table("image", resolve_image),
            augment=table("augment", resolve_augment),
            features=features,
            projection=table("projection", self._projection),
            model=model,
            train=table("train", self._train, model["kind"], features["kind"]),
        )
        _check(setting)
        _check_task(setting, self._is_regression)
        return setting

    def _model(self, given: Given) -> dict[str, Any]:
        kind = self._kinds.find("model.kind", given.get("kind", "mlp"))
        keys = fill("model", kind.keys, given, keeps_types=is_scikit(kind.target))
        if isinstance(kind.target, Network) and not self._is_regression:
            keys |= fill("model", WEIGHTING_KEYS, given)
        # From zero, ReLU units get no gradient, and neither do the layers of a deeper net.
        if kind.name == "mlp" and "init" not in given and (keys["activation"] == "relu" or len(keys["hidden"]) > 1):
            keys["init"] = "glorot"
        if kind.name == "linear" and keys["init"] == "zero-hidden":
            keys["init"] = "zeros"  # its first layer is all that it has
        if kind.name in ("ridge", "svm") and keys["kernel"] == "linear":
            del keys["gamma"]
        if kind.name in ("ridge", "svm"):
            for name in ["class_weight"] if self._is_regression else _REGRESSION_KEYS:
                keys.pop(name, None)
        return {"kind": kind, **keys}

    def _features(self, given: Given, model: Kind, needs_positive: bool) -> dict[str, Any]:
        kind = self._kinds.find("features.kind", given.get("kind", "pixels"))
        # Histograms have one scale already, a convnet treats all positions alike, and χ² needs no negative values.
        is_unscaled = kind.name in _HISTOGRAMS or model.name == "convnet" or needs_positive
        suggested = {"scaling": "none"} if is_unscaled else {}
        named = {**SHARED_KEYS["features"], **kind.keys}
        return {"kind": kind, **fill("features", named, {**suggested, **given})}

    def _projection(self, given: Given) -> dict[str, Any]:
        kind = self._kinds.find("projection.kind", given.get("kind", "none"))
        if kind.target is None:
            return {"kind": kind}
        return {"kind": kind, **fill("projection", projection_keys(kind.target, given), given)}

    def _train(self, given: Given, model: Kind, features: Kind) -> dict[str, Any]:
        limit = fill("train", PEOPLE_KEYS, given)
        if not isinstance(model.target, Network):
            return limit
        given = {**_suggested_training(model, features), **({"loss": "mse"} if self._is_regression else {}), **given}
        optimizer = self._kinds.find("train.optimizer", given["optimizer"])
        loss = self._kinds.find("train.loss", given["loss"])
        if (optimizer, loss) not in self._train_keys:
            self._train_keys[optimizer, loss] = _train_keys(optimizer, loss)
        if rate := _suggested_rate(optimizer, model, is_bounded=loss.name == "mse" and not self._is_regression):
            given = {"learning_rate": rate, **given}
        keys = fill("train", self._train_keys[optimizer, loss], given)
        if not keys["early_stopping"]:
            del keys["max_fail"]
        return {"optimizer": optimizer, "loss": loss, **keys, **limit}


def _train_keys(optimizer: Kind, loss: Kind) -> Parameters:
    named = {**optimizer.keys, **loss.keys, **SHARED_KEYS["train"]}
    has_own_schedule = any(name in optimizer.keys for name in SCHEDULE_KEYS)
    if optimizers.takes_schedule(optimizer.target) and not has_own_schedule:
        named |= SCHEDULE_KEYS
    return named


def _suggested_training(model: Kind, features: Kind) -> dict[str, Any]:
    """What suits the kinds. No other key has a say, so setting one never changes the optimiser or the loss."""
    if model.is_own:
        return {"optimizer": "adam", "loss": "cross-entropy"}
    if model.name == "convnet":
        return _CONVNET_TRAINING
    # Histograms vary far less than z-scores, and a linear model is not bounded, so no fixed rate suits them.
    finds_own_rate = model.name == "linear" or features.name in _HISTOGRAMS
    return {"optimizer": "gdx" if finds_own_rate else "gdm", "loss": "mse"}


def _suggested_rate(optimizer: Kind, model: Kind, is_bounded: bool) -> float | None:
    if optimizer.name in ("gdm", "sgd"):  # the study's rates need logistic units to bound the gradient
        if model.name == "linear":
            return _LINEAR_RATE
        return None if is_bounded else _UNBOUNDED_LOSS_RATE
    rate = optimizer.keys.get("learning_rate")
    if rate is not None and rate.default is inspect.Parameter.empty:
        return _RATE_WITHOUT_DEFAULT
    return None


def _check_task(setting: Setting, is_regression: bool) -> None:
    if not is_regression:
        if setting.value("train.loss") == "mae":
            raise InputError('train.loss = "mae" is for values; set data.task = "regression", or choose another loss.')
        return
    needs_classes = {
        "train.loss": ("cross-entropy", "hinge", "perceptron"),
        "features.kind": ("boosted-lbp",),
        "projection.kind": (
            "lda",
            "slpp",
            "sonpp",
            "lsda",
            *(["olpp"] if setting.projection.get("supervised") else []),
        ),
    }
    for key, kinds in needs_classes.items():
        if setting.value(key) in kinds:
            raise InputError(
                f"{key} = {setting.value(key)!r} needs classes, but data.task is regression; choose another."
            )


def _check(setting: Setting) -> None:
    """Refuse combinations of built-in kinds that cannot work."""
    features = setting.features
    model = setting.model
    kind = features["kind"].name
    scaling = features["scaling"]
    if kind in BUILT_IN["features.kind"] and kind != "pixels" and scaling in ("unit", "symmetric"):
        raise InputError(
            f"features.scaling = {scaling!r} is for grey levels on 0..255, not for {kind}; "
            "use 'none', 'minmax' or 'zscore'."
        )
    if model["kind"].name == "knn" and model["distance"] == "chi2":
        signed = {
            f"features.scaling = {scaling!r}": scaling not in ("none", "unit"),
            f"projection.kind = {setting.value('projection.kind')!r}": setting.value("projection.kind") != "none",
            "features.center = 'person'": features["center"] != "none",
        }
        if causes := [cause for cause, holds in signed.items() if holds]:
            raise InputError(
                f"model.distance = 'chi2' needs features that are never negative, but {causes[0]} "
                "gives signed ones; set that to 'none', or use the 'euclidean' distance."
            )
    if model["kind"].name == "mlp" and model["activation"] == "relu" and model["init"] == "zero-hidden":
        raise InputError("ReLU units never learn from model.init = 'zero-hidden'; use 'glorot'.")
