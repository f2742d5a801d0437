"""A kind is a function or an object, and its keys are its arguments. This finds the kind that a key's value means."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optax

from jaxface.base.errors import InputError, brief, suggest
from jaxface.config.references import Loader
from jaxface.estimators.neighbors import Neighbors
from jaxface.estimators.ridge import Ridge
from jaxface.estimators.scikit import is_scikit, seed_keys
from jaxface.estimators.svm import SVM
from jaxface.interfaces.estimator import Estimator
from jaxface.interfaces.keys import Parameters, name_of, parameters
from jaxface.networks import losses
from jaxface.networks.convnet import convnet
from jaxface.networks.mlp import linear, mlp
from jaxface.networks.network import Network
from jaxface.training import optimizers
from jaxface.training.objective import check_factory
from jaxface.transforms.descriptors.boosted_lbp import BoostedWindows
from jaxface.transforms.descriptors.gabor import gabor
from jaxface.transforms.descriptors.hog import hog
from jaxface.transforms.descriptors.lbp import lbp
from jaxface.transforms.dinov2.features import Dinov2
from jaxface.transforms.methods import METHODS

BUILT_IN: dict[str, dict[str, Any]] = {
    "features.kind": {
        "pixels": None,
        "lbp": lbp,
        "boosted-lbp": BoostedWindows,
        "hog": hog,
        "gabor": gabor,
        "dinov2": Dinov2,
    },
    "projection.kind": {"none": None, **METHODS},
    "model.kind": {"mlp": mlp, "linear": linear, "knn": Neighbors, "convnet": convnet, "ridge": Ridge, "svm": SVM},
    "train.optimizer": {
        "gdm": optimizers.gdm,
        "gdx": optimizers.gdx,
        "rprop": optimizers.rprop,
        "sgd": optimizers.sgd,
        "adam": optimizers.adam,
    },
    "train.loss": {
        "mse": losses.mse,
        "mae": losses.mae,
        "cross-entropy": losses.cross_entropy,
        "hinge": losses.hinge,
        "perceptron": losses.perceptron,
    },
}
# optax's optimisers go by their own names, but for those that one of ours has taken.
OPTAX = {
    f"optax.{name}" if name in BUILT_IN["train.optimizer"] else name: factory
    for name, factory in vars(optax).items()
    if inspect.isfunction(factory) and factory.__module__.endswith(".alias")
}
OWN = " (own)"
# How many arguments come before a function's keys.
_POSITIONAL = {"features.kind": 1, "projection.kind": 2, "train.optimizer": 0, "train.loss": 2}
# The keys that mean something else in a kind's table, so that no argument of its own can have them.
_TAKEN = {
    "features.kind": ("kind", "scaling", "center"),
    "model.kind": ("kind",),
    "train.optimizer": ("optimizer", "loss"),
    "train.loss": ("optimizer", "loss"),
}


@dataclass(frozen=True, eq=False)
class Kind:
    """`name` is what results call it. That of a user's own object ends with `OWN`, and finds nothing by itself."""

    name: str
    target: Any
    keys: Parameters

    def __str__(self) -> str:
        return self.name

    @property
    def is_own(self) -> bool:
        return OWN in self.name


class Kinds:
    """The kinds of one sweep. Files are relative to `folder`; without one, no code is imported."""

    def __init__(self, folder: Path | None) -> None:
        self._loader = None if folder is None else Loader(folder)
        self._own: dict[tuple[str, Any], Kind] = {}

    def find(self, key: str, value: Any) -> Kind:
        """The kind for a name, a `"file.py:name"`, a `"package.module:name"` or an object."""
        if isinstance(value, Kind):
            return value
        known = _KNOWN[key]
        is_text = isinstance(value, str)
        if is_text and value in known:
            return known[value]
        if key == "projection.kind":
            raise InputError(f"{key} = {brief(value)} is unknown; {suggest(value, known)}")
        if not is_text:
            if (key, id(value)) not in self._own:
                self._own[key, id(value)] = self._adopt(key, value, None)
            return self._own[key, id(value)]

        if ":" not in value or self._loader is None:
            own = "For one of your own, write 'file.py:name'."
            raise InputError(f"{key} = {brief(value)} is unknown; {suggest(value, known)} {own}")
        if (key, value) not in self._own:
            self._own[key, value] = self._adopt(key, self._loader.load(key, value), value.rpartition(":")[2])
        return self._own[key, value]

    def _adopt(self, key: str, target: Any, name: str | None) -> Kind:
        """The kind for an object. A built-in one keeps its name, however it was reached."""
        for kind in _KNOWN[key].values():
            if kind.target is target and target is not None:
                return kind
        if key == "model.kind" and isinstance(target, type) and is_scikit(target):
            target = _default_instance(target)
        _check(key, target)
        if name is None:
            name = target.title if isinstance(target, Network) else name_of(target)
        keys = _keys(key, target)
        for taken in _TAKEN[key]:
            if taken in keys:
                table = key.partition(".")[0]
                raise InputError(f"{name} has an argument {taken}, but {table}.{taken} is jaxface's; rename it.")

        label = f"{name}{OWN}"
        namesakes = sum(kind.name.startswith(label) for kind in self._own.values())
        if namesakes:
            label += f" {namesakes + 1}"
        return Kind(label, target, keys)


def _default_instance(estimator_class: type) -> Any:
    try:
        return estimator_class()
    except TypeError as error:
        raise InputError(f"model.kind needs an instance of {estimator_class.__name__}, since {error}.") from None


def _check(key: str, target: Any) -> None:
    if key == "train.optimizer":
        check_factory(target)
    if key != "model.kind":
        if not callable(target):
            raise InputError(f"{key} is {brief(target)}, but it should be a name or a function.")
        return
    is_estimator = isinstance(target, type) and issubclass(target, Estimator)
    if not (isinstance(target, Network) or is_estimator or is_scikit(target)):
        raise InputError(
            f"model.kind is {name_of(target)}, but it should be a name, a jaxface.Network(init, apply), a scikit-learn "
            "estimator or a subclass of jaxface.Estimator. For a module, use Network.from_equinox or Network.from_flax."
        )


def _keys(key: str, target: Any) -> Parameters:
    if target is None:
        return {}
    if isinstance(target, Network):
        return target.keys
    if key == "model.kind" and is_scikit(target):
        values = {name: value for name, value in target.get_params().items() if name not in seed_keys(target)}
        by_name = inspect.Parameter.KEYWORD_ONLY
        return {name: inspect.Parameter("key", by_name, default=value) for name, value in values.items()}
    return parameters(target, skip=0 if isinstance(target, type) else _POSITIONAL[key])


_KNOWN = {
    key: {name: Kind(name, target, _keys(key, target)) for name, target in targets.items()}
    for key, targets in (BUILT_IN | {"train.optimizer": BUILT_IN["train.optimizer"] | OPTAX}).items()
}
