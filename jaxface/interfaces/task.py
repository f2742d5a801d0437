"""What a target is, and how far a model's outputs are from it."""

from dataclasses import dataclass

import numpy as np

# The targets of the mean squared error, for the true class and for the others.
ON, OFF = 0.9, 0.1


@dataclass(frozen=True)
class Task:
    """What is predicted.

    In classification a target is a class's position in `names`, and a model gives a score for each class.
    In regression a target has a real value for each of the columns `names`, and so has a model's output.
    """

    names: tuple[str, ...]
    is_regression: bool = False

    @property
    def outputs(self) -> int:
        return len(self.names)

    def ideal_scores(self, targets: np.ndarray) -> np.ndarray:
        """What a perfect model would give: the values themselves, or 1 for the true class and 0 for the others."""
        return targets if self.is_regression else np.float32(targets[..., None] == np.arange(self.outputs))

    def class_weights(self, labels: np.ndarray) -> np.ndarray:
        """scikit-learn's `balanced`: each class's rows weigh as much in all, and the mean row weighs 1."""
        counts = np.bincount(labels, minlength=self.outputs)
        return len(labels) / np.count_nonzero(counts) / counts.clip(min=1)

    def squared_errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each example's mean squared error, from (..., example, output) scores."""
        wanted = targets if self.is_regression else np.where(targets[:, None] == np.arange(self.outputs), ON, OFF)
        errors = np.subtract(scores, wanted, dtype=np.float64)
        return np.einsum("...c,...c->...", errors, errors) / self.outputs

    def measure(self, scores: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
        """Each run's MSE, and its accuracy or MAE, from (run, example, output) scores."""
        mse = self.squared_errors(scores, targets).mean(axis=1)
        if self.is_regression:
            return {"mse": mse, "mae": abs(scores - targets).mean(axis=(1, 2))}
        return {"mse": mse, "accuracy": (scores.argmax(axis=2) == targets).mean(axis=1)}
