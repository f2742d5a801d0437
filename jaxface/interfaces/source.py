"""Where an estimator's inputs come from."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxface.interfaces.examples import FoldData, Parts
from jaxface.interfaces.task import Task


class Fold(NamedTuple):
    """Row numbers. An inner fold also has, for each outer fold that it serves, a mask over its `test`."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    serves: tuple[tuple[int, np.ndarray], ...] = ()


class Source:
    """Rows of data that it can prepare for any fold. A trial's `preprocessing` says how; the engine only hands it on.

    Attributes:
        task, targets: what is predicted, and each row's truth; None where a user's loss is all that there is.
        drawing_key: whatever decides its artifacts besides the preprocessing.
        has_twins: whether it has `twin`.
    """

    task: Task | None = None
    targets: Any = None
    drawing_key: Hashable = None
    has_twins = False

    def twin(self, preprocessing: Any) -> "Source":
        """A source for another thread, with the work that all folds share done. It remembers its own fold."""
        raise NotImplementedError

    def fold_data(self, preprocessing: Any, fold: Fold) -> FoldData:
        raise NotImplementedError

    def shape(self, preprocessing: Any) -> Any:
        """What `Problem.shape` holds. It refuses a preprocessing that cannot work."""
        raise NotImplementedError

    def bytes(self, preprocessing: Any) -> float:
        """About what the data and one prepared fold take in memory."""
        raise NotImplementedError

    def sizes(self, preprocessing: Any, folds: Sequence[Fold]) -> Parts:
        """The most rows that each part has in any of these folds."""
        return Parts(
            train=max(len(fold.train) for fold in folds),
            validation=max(len(fold.validation) for fold in folds) or None,
            test=max(len(fold.test) for fold in folds) or None,
        )

    def content(self, preprocessing: Any) -> str:
        """A key for any code of the user's that it runs."""
        return ""

    def stages(self, preprocessing: Any) -> Sequence[Hashable]:
        """Its ever longer beginnings. All folds share the first, and jobs that share others run one after another."""
        return [preprocessing]

    def training_targets(self, preprocessing: Any, fold: Fold) -> np.ndarray:
        """The truth of the rows that a training score is of."""
        return self.targets[fold.train]

    def restore(self, preprocessing: Any, data: FoldData, scores: np.ndarray) -> np.ndarray:
        """Scores for a prepared fold, in the units of `targets`."""
        return scores

    def values(self, preprocessing: Any, data: FoldData) -> dict[str, float]:
        """Numbers about a prepared fold that belong in the results."""
        return {}

    def worth_drawing(self, preprocessings: Sequence[Any]) -> list[int]:
        """The positions of those that `artifacts` should be asked about."""
        return []

    def artifacts(self, preprocessing: Any, fold: Fold) -> dict[str, np.ndarray]:
        return {}

    def draws_weights(self, preprocessing: Any) -> bool:
        """Whether `as_images` can be asked."""
        return False

    def as_images(self, preprocessing: Any, data: FoldData, weights: np.ndarray) -> np.ndarray:
        """Rows of weights on the prepared inputs, as images."""
        raise NotImplementedError
