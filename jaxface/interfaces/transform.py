"""A step between an image and a model."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from jaxface.interfaces.examples import Examples, FoldData, Parts

State = dict[str, np.ndarray]
Shape = tuple[int, ...]


class Transform:
    """`fit` on a fold's training rows, and `apply` to any rows. Subclasses are frozen dataclasses.

    Attributes:
        per_image: it learns nothing and treats each image alone, so it runs once for all folds.
        saved: the names of the arrays in its state.
    """

    per_image: ClassVar[bool] = False
    saved: ClassVar[tuple[str, ...]] = ()

    def fit(self, train: Examples) -> State:
        return {}

    def apply(self, state: State, x: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        raise NotImplementedError

    def output_shape(self, shape: Shape, rows: int) -> Shape:
        """One result's shape, or near it where the data decides. It refuses inputs that cannot work."""
        return shape

    def restore(self, state: State, scores: np.ndarray) -> np.ndarray:
        """A model's outputs in the targets' own units, if `fit_fold` changed those."""
        return scores

    def content(self, shape: Shape) -> str:
        """A key for any code of the user's that it runs, as that is now."""
        return ""

    def is_costly(self, shape: Shape) -> bool:
        """Whether a per-image step's results are worth keeping on disk, under its `content`."""
        return False

    def shares_work_with(self, other: "Transform") -> bool:
        """Whether `apply_together` gives the results of both costly steps for less than each would take."""
        return False

    @classmethod
    def apply_together(cls, steps: Sequence[Self], x: np.ndarray) -> list[np.ndarray]:
        """The results of per-image steps that share work."""
        return [step.apply({}, x) for step in steps]

    def fit_fold(self, data: FoldData) -> tuple[State, Parts]:
        """The state, and each part transformed. A hook for sharing work between settings through `data.memo`."""
        state = self.fit(data.parts.train)
        return state, data.parts.map(lambda part: part._replace(x=self.apply(state, part.x, part.people)))
