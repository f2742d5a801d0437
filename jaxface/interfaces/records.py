"""Typed records of the work to be done, and of what came of it. Arrays in them have a leading axis of runs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxface.interfaces.estimator import Estimator

# The operations a second that one device can be counted on for.
_CPU_SPEED = 1e11
_ACCELERATOR_SPEED = 1e13
NO_SEED = -1
Path = list[str | int]


class Hardware(NamedTuple):
    """`memory` is the bytes that one block's runs may take, over all devices."""

    platform: str
    kind: str
    devices: int
    memory: float

    @property
    def speed(self) -> float:
        return _CPU_SPEED if self.platform == "cpu" else _ACCELERATOR_SPEED


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One setting, ready to run on any fold and seed.

    Attributes:
        name: text that differs whenever the setting does.
        preprocessing: what the data's source needs to know to give the estimator's inputs.
        has_rivals: whether it is chosen among, and so runs on the inner folds too.
        is_baseline: whether it is only there to be beaten, so that its test scores are all that is kept.
    """

    name: str
    preprocessing: Hashable
    estimator: "Estimator"
    has_rivals: bool = False
    is_baseline: bool = False


class Params(NamedTuple):
    """The leaves of some runs' parameters, and where each lies in its pytree."""

    paths: list[Path]
    leaves: list[np.ndarray]

    @classmethod
    def of_dict(cls, params: Any) -> "Params":
        """One run's dict of arrays. Anything else cannot be kept without pickle, and has no leaves."""
        if not isinstance(params, dict) or not all(hasattr(value, "dtype") for value in params.values()):
            return cls([], [])
        return cls([[name] for name in params], [np.asarray(value)[None] for value in params.values()])

    @classmethod
    def join(cls, parts: Sequence["Params"]) -> "Params":
        leaves = zip(*(part.leaves for part in parts), strict=True)
        return cls(parts[0].paths, [np.concatenate(pieces) for pieces in leaves])

    def take(self, runs: Any) -> "Params":
        return self._replace(leaves=[leaf[runs] for leaf in self.leaves])

    def tree(self) -> Any:
        """The leaves in nested dicts and lists."""
        if self.paths == [[]]:
            return self.leaves[0]
        branches: dict[str | int, Params] = {}
        for (first, *rest), leaf in zip(self.paths, self.leaves, strict=True):
            branch = branches.setdefault(first, Params([], []))
            branch.paths.append(rest)
            branch.leaves.append(leaf)
        trees = {name: branch.tree() for name, branch in branches.items()}
        return list(trees.values()) if trees and list(trees) == list(range(len(trees))) else trees


@dataclass(frozen=True, kw_only=True)
class Fits:
    """What fitting gave each of some runs.

    Attributes:
        status: a `Status`.
        train_scores, test_scores: (run, example, output). Inner folds keep them too, so any metric can choose.
        values: numbers by name, such as `test_loss`.
        curves: (run, mark) by name, such as `train_loss`.
        params: of the runs that were to be kept.
    """

    status: np.ndarray
    epochs: np.ndarray
    seconds: np.ndarray
    train_scores: np.ndarray | None = None
    test_scores: np.ndarray | None = None
    values: dict[str, np.ndarray] = field(default_factory=dict)
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    params: Params | None = None

    @classmethod
    def join(cls, parts: Sequence["Fits"]) -> "Fits":
        """The runs of several, which have neither values nor curves."""
        arrays: dict[str, Any] = {
            name: np.concatenate([vars(part)[name] for part in parts])
            for name, value in vars(parts[0]).items()
            if isinstance(value, np.ndarray)
        }
        kept = [part.params for part in parts if part.params is not None]
        return cls(**arrays, params=Params.join(kept) if kept else None)

    def take(self, runs: np.ndarray) -> "Fits":
        """Some of the runs. If any parameters were kept, all must have been."""
        arrays = {name: value[runs] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(
            self,
            **arrays,
            values={name: values[runs] for name, values in self.values.items()},
            curves={name: curves[runs] for name, curves in self.curves.items()},
            params=None if self.params is None else self.params.take(runs),
        )


class Artifact(NamedTuple):
    """A small array that the report may draw for a trial, such as weights or an embedding."""

    kind: str
    trial: int
    array: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Result:
    """Some finished runs on one fold.

    In the store, `fold` and `trials` are keys made from content, and `seeds` are the seeds themselves (`NO_SEED`
    where nothing is random). Once a plan has accepted it, all three are positions in that plan.
    A job that only makes artifacts has no `fits`.
    """

    fold: int
    trials: np.ndarray
    seeds: np.ndarray
    fits: Fits | None
    form: str = ""
    artifacts: tuple[Artifact, ...] = ()
