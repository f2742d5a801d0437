"""A kind is a function or an object, and its keys are its arguments. This finds the kind that a key's value means."""

import importlib
import importlib.util
import inspect
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optax

from jaxface import devices
from jaxface.errors import InputError, brief, suggest
from jaxface.estimators.neighbors import Neighbors
from jaxface.estimators.scikit import is_scikit, seed_keys
from jaxface.interfaces.estimator import Estimator
from jaxface.interfaces.keys import Parameters, name_of, parameters
from jaxface.networks import losses
from jaxface.networks.convnet import convnet
from jaxface.networks.mlp import linear, mlp
from jaxface.networks.network import Network
from jaxface.system import digest
from jaxface.training import optimizers
from jaxface.training.objective import check_factory
from jaxface.transforms.descriptors.boosted_lbp import BoostedWindows
from jaxface.transforms.descriptors.gabor import gabor
from jaxface.transforms.descriptors.hog import hog
from jaxface.transforms.descriptors.lbp import lbp
from jaxface.transforms.methods import METHODS

BUILT_IN: dict[str, dict[str, Any]] = {
    "features.kind": {"pixels": None, "lbp": lbp, "boosted-lbp": BoostedWindows, "hog": hog, "gabor": gabor},
    "projection.kind": {"none": None, **METHODS},
    "model.kind": {"mlp": mlp, "linear": linear, "knn": Neighbors, "convnet": convnet},
    "train.optimizer": {
        "gdm": optimizers.gdm,
        "gdx": optimizers.gdx,
        "rprop": optimizers.rprop,
        "sgd": optimizers.sgd,
        "adam": optimizers.adam,
    },
    "train.loss": {
        "mse": losses.mse,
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
        self._folder = folder
        self._own: dict[tuple[str, Any], Kind] = {}
        self._files: dict[Path, Any] = {}

    def find(self, key: str, value: Any) -> Kind:
        """The kind for a name, a `"file.py:name"`, a `"package.module:name"` or an object."""
        if isinstance(value, Kind):
            return value
        known = _KNOWN[key]
        if isinstance(value, str) and value in known:
            return known[value]
        is_reference = isinstance(value, str) and ":" in value and self._folder is not None
        if key == "projection.kind" or (isinstance(value, str) and not is_reference):
            raise InputError(f"{key} = {brief(value)} is unknown; {suggest(value, known)}")

        identity = key, value if isinstance(value, str) else id(value)
        if identity not in self._own:
            target = self._load(key, value) if isinstance(value, str) else value
            same = [kind for kind in known.values() if kind.target is target and target is not None]
            self._own[identity] = same[0] if same else self._adopt(key, target, value)
        return self._own[identity]

    def _adopt(self, key: str, target: Any, value: Any) -> Kind:
        if key == "model.kind" and isinstance(target, type) and is_scikit(target):
            target = target()
        _check(key, target)
        name = target.title if isinstance(target, Network) else name_of(target)
        name = value.rpartition(":")[2] if isinstance(value, str) else name
        namesakes = sum(kind.name.partition(OWN)[0] == name for kind in self._own.values() if kind.is_own)
        return Kind(f"{name}{OWN}" + (f" {namesakes + 1}" if namesakes else ""), target, _keys(key, target))

    def _load(self, key: str, reference: str) -> Any:
        place, _, name = reference.rpartition(":")
        devices.mesh()  # before the user's code can start JAX
        try:
            module = self._run_file(place) if place.endswith(".py") else importlib.import_module(place)
        except Exception as error:
            raise InputError(f"{key} = {reference!r} cannot be loaded: {type(error).__name__}: {error}") from error
        if not hasattr(module, name):
            options = [option for option in vars(module) if not option.startswith("_")]
            raise InputError(f"{key} = {reference!r}, but {place} has no {name}; {suggest(name, options)}")
        return getattr(module, name)

    def _run_file(self, place: str) -> Any:
        """A file is run afresh for each sweep, since it may have been edited. It can import its neighbours."""
        assert self._folder is not None
        path = (self._folder / Path(place.replace("\\", "/")).expanduser()).resolve()
        if path not in self._files:
            spec = importlib.util.spec_from_file_location(f"sweep_{digest(path)}", path)
            assert spec is not None
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            sys.path.insert(0, str(path.parent))
            try:
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
            finally:
                sys.path.remove(str(path.parent))
            self._files[path] = module
        return self._files[path]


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
