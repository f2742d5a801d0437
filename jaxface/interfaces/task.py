"""What a target is, and how far scores are from it."""

from dataclasses import dataclass

import numpy as np

# The targets of the mean squared error, for the true class and for the others.
ON, OFF = 0.9, 0.1


@dataclass(frozen=True)
class Task:
    """Classification. A target is a class's position in `names`, and a model gives a score for each class."""

    names: tuple[str, ...]

    @property
    def outputs(self) -> int:
        return len(self.names)

    def squared_errors(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each example's mean squared error, from (..., example, output) scores."""
        errors = np.float64(scores) - np.where(targets[:, None] == np.arange(self.outputs), ON, OFF)
        return np.einsum("...c,...c->...", errors, errors) / self.outputs

    def measure(self, scores: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
        """Each run's MSE and accuracy, from (run, example, output) scores."""
        return {
            "mse": self.squared_errors(scores, targets).mean(axis=1),
            "accuracy": (scores.argmax(axis=2) == targets).mean(axis=1),
        }
