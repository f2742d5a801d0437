"""One value for each given key → a complete setting, with the defaults that suit its kinds."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from jaxface.config.axes import Drawn
from jaxface.config.kinds import BUILT_IN, Kind, Kinds
from jaxface.data.options import View, make_view
from jaxface.errors import InputError
from jaxface.estimators.descent import GradientDescent
from jaxface.estimators.scikit import is_scikit
from jaxface.interfaces.keys import Keys, Parameters, Share, checked_value, parameters, show
from jaxface.networks.network import Network
from jaxface.training import optimizers
from jaxface.transforms.augment import Augment
from jaxface.transforms.lighting import Lighting
from jaxface.transforms.projection import projection_keys
from jaxface.transforms.scaling import Scaling

Given = Mapping[str, Any]
_HISTOGRAMS = ("lbp", "boosted-lbp", "hog")
_ALTERED_COPIES = 7


def _centring(center: Literal["none", "person"] = "none") -> None:
    """The key that turns `Centring` on."""


def _schedule(schedule: optimizers.Schedule = "constant", warmup: Share = 0.0) -> None:
    """The keys that make a schedule of an optimiser's `learning_rate`."""


# The keys of each table that belong to no kind.
SHARED_KEYS: dict[str, Parameters] = {
    "image": parameters(make_view) | parameters(Lighting),
    "augment": parameters(Augment),
    "features": parameters(_centring) | parameters(Scaling),
    "projection": {},
    "model": {},
    "train": parameters(GradientDescent, skip=1),
}
SCHEDULE_KEYS = parameters(_schedule)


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

    def __init__(self, kinds: Kinds) -> None:
        self._kinds = kinds
        self._tables: dict[Any, Keys] = {}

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
            image=table("image", _image),
            augment=table("augment", _augment),
            features=features,
            projection=table("projection", self._projection),
            model=model,
            train=table("train", self._train, model["kind"], features["kind"]),
        )
        _check(setting)
        return setting

    def _model(self, given: Given) -> dict[str, Any]:
        kind = self._kinds.find("model.kind", given.get("kind", "mlp"))
        keys = _fill("model", kind.keys, given, keeps_types=is_scikit(kind.target))
        # From zero, ReLU units get no gradient, and neither do the layers of a deeper net.
        if kind.name == "mlp" and "init" not in given and (keys["activation"] == "relu" or len(keys["hidden"]) > 1):
            keys["init"] = "glorot"
        if kind.name == "linear" and keys["init"] == "zero-hidden":
            keys["init"] = "zeros"  # its first layer is all that it has
        return {"kind": kind, **keys}

    def _features(self, given: Given, model: Kind, needs_positive: bool) -> dict[str, Any]:
        kind = self._kinds.find("features.kind", given.get("kind", "pixels"))
        # Histograms have one scale already, a convnet treats all positions alike, and χ² needs no negative values.
        is_unscaled = kind.name in _HISTOGRAMS or model.name == "convnet" or needs_positive
        suggested = {"scaling": "none"} if is_unscaled else {}
        return {"kind": kind, **_fill("features", {**SHARED_KEYS["features"], **kind.keys}, {**suggested, **given})}

    def _projection(self, given: Given) -> dict[str, Any]:
        kind = self._kinds.find("projection.kind", given.get("kind", "none"))
        return {"kind": kind, **_fill("projection", projection_keys(kind.target, given) if kind.target else {}, given)}

    def _train(self, given: Given, model: Kind, features: Kind) -> dict[str, Any]:
        if not isinstance(model.target, Network):
            return {}
        given = {**_suggested_training(model, features), **given}
        optimizer = self._kinds.find("train.optimizer", given["optimizer"])
        loss = self._kinds.find("train.loss", given["loss"])
        named = {**optimizer.keys, **loss.keys, **SHARED_KEYS["train"]}
        if optimizers.takes_schedule(optimizer.target) and not SCHEDULE_KEYS.keys() & optimizer.keys.keys():
            named |= SCHEDULE_KEYS
        if rate := _suggested_rate(optimizer, model, loss):
            given = {"learning_rate": rate, **given}
        keys = _fill("train", named, given)
        if not keys["early_stopping"]:
            del keys["max_fail"]
        return {"optimizer": optimizer, "loss": loss, **keys}


def _image(given: Given) -> dict[str, Any]:
    keys = _fill("image", SHARED_KEYS["image"], given)
    lighting = keys.pop("lighting")
    keys = {name: value for name, value in make_view(**keys)._asdict().items() if value is not None}
    if keys["crop"] not in ("face", "box"):
        del keys["margin"]
    return keys | {"lighting": lighting}


def _augment(given: Given) -> dict[str, Any]:
    keys = _fill("augment", SHARED_KEYS["augment"], given)
    if any(keys[name] for name in ("shift", "scale", "rotate", "brightness")):
        keys["copies"] = keys["copies"] if "copies" in given else _ALTERED_COPIES
    elif keys["mirror"]:  # there is only one mirror image
        keys["copies"] = min(keys["copies"], 1) if "copies" in given else 1
    else:
        del keys["copies"]
    return keys


def _suggested_training(model: Kind, features: Kind) -> dict[str, Any]:
    """What suits the kinds. No other key has a say, so setting one never changes the optimiser or the loss."""
    if model.is_own:
        return {"optimizer": "adam", "loss": "cross-entropy"}
    if model.name == "convnet":
        return {"optimizer": "adam", "loss": "cross-entropy", "batch_size": 32, "epochs": 30}
    # Histograms vary far less than z-scores, and a linear model is not bounded, so no fixed rate suits them.
    finds_own_rate = model.name == "linear" or features.name in _HISTOGRAMS
    return {"optimizer": "gdx" if finds_own_rate else "gdm", "loss": "mse"}


def _suggested_rate(optimizer: Kind, model: Kind, loss: Kind) -> float | None:
    if optimizer.name in ("gdm", "sgd"):  # the study's rates need logistic units to bound the gradient
        if model.name == "linear":
            return 0.001
        return None if loss.name == "mse" else 0.03
    rate = optimizer.keys.get("learning_rate")
    return 0.001 if rate is not None and rate.default is inspect.Parameter.empty else None


def _fill(table: str, named: Parameters, given: Given, keeps_types: bool = False) -> dict[str, Any]:
    """A value for each argument: the one given, or else its default if that is a plain value."""
    keys = {}
    for name, parameter in named.items():
        if name in given:
            keys[name] = checked_value(f"{table}.{name}", parameter, _typed(given[name], name, parameter, keeps_types))
        elif parameter.default is inspect.Parameter.empty:
            raise InputError(f"{table}.{name} has no default; give it a value.")
        elif _is_plain(parameter.default):
            keys[name] = parameter.default
    return keys


def _typed(value: Any, name: str, parameter: inspect.Parameter, keeps_types: bool) -> Any:
    """A value in the type that its argument's default shows: 0 as 0.0, a drawn width as a whole number."""
    if isinstance(value, Drawn):
        is_count = type(parameter.default) in (int, tuple) or name in ("batch_size", "pre_pca", "max_depth")
        return round(value) if is_count and value.has_whole_bounds else float(value)
    if isinstance(value, list):
        return tuple(_typed(item, "", parameter, keeps_types=True) for item in value)
    is_real = isinstance(parameter.default, float) or name in ("learning_rate", "momentum")
    return float(value) if type(value) is int and is_real and not keeps_types else value


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return type(value) in (bool, int, float, str) and value == value


def _check(setting: Setting) -> None:
    """Refuse combinations of built-in kinds that cannot work."""
    features, model = setting.features, setting.model
    kind, scaling = features["kind"].name, features["scaling"]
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
