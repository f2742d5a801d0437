"""Regression targets in standard units, so that one learning rate suits degrees and years alike."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jaxface.interfaces.examples import Examples, FoldData, Parts
from jaxface.interfaces.transform import State, Transform


@dataclass(frozen=True)
class TargetScaling(Transform):
    """The z-score of each column of the targets. Inputs pass unchanged."""

    saved: ClassVar[tuple[str, ...]] = ("target_mean", "target_std")

    def fit(self, train: Examples) -> State:
        spread = train.y.std(axis=0)
        return {"target_mean": train.y.mean(axis=0), "target_std": np.where(spread > 0, spread, 1)}

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        return x

    def fit_fold(self, data: FoldData) -> tuple[State, Parts]:
        state = self.fit(data.parts.train)
        return state, data.parts.map(
            lambda part: part._replace(y=(part.y - state["target_mean"]) / state["target_std"])
        )

    def restore(self, state: State, scores: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # a run may have diverged
            return np.float32(scores * state["target_std"] + state["target_mean"])
