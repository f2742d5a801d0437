"""Support vector machines: libsvm on a kernel that the fold's settings share."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from jaxface.estimators.kernels import ClassWeight, Gamma, Geometry, Kernel, KernelMachine, Solution
from jaxface.interfaces.keys import NonNegative, Positive
from jaxface.interfaces.task import Task


@dataclass(frozen=True)
class SVM(KernelMachine):
    """scikit-learn's `SVC`, with a machine for each pair of classes, or its `SVR` for each column.

    Attributes:
        gamma: as for `Ridge`.
        epsilon: in regression, the error that costs nothing, in the targets' units.
    """

    C: Positive = 1.0
    kernel: Kernel = "rbf"
    gamma: Gamma = "scale"
    epsilon: NonNegative = 0.1
    class_weight: ClassWeight = None
    threads: ClassVar[bool] = True

    def solve(self, geometry: Geometry, task: Task) -> Solution:
        kernel = geometry.kernel(self.gamma_on(geometry), np.float64)
        return self._regress(kernel, geometry.y) if task.is_regression else self._classify(kernel, geometry.y, task)

    def to_scores(self, decisions: np.ndarray, task: Task) -> np.ndarray:
        """The softmax of each class's votes, with its margins as a fraction of a vote. The lowest class wins a tie."""
        if task.is_regression:
            return decisions
        first, second = np.triu_indices(task.outputs, 1)
        sides = np.eye(task.outputs)[first] - np.eye(task.outputs)[second]
        votes = (decisions > 0) @ sides + (sides < 0).sum(axis=0)
        margins = decisions @ sides
        scores = votes + margins / (3 * (abs(margins) + 1))
        rows, winners, widest = np.arange(len(votes)), votes.argmax(axis=1), scores.argmax(axis=1)
        scores[rows, winners], scores[rows, widest] = scores[rows, widest], scores[rows, winners]
        return softmax(scores, axis=1)

    def _regress(self, kernel: np.ndarray, targets: np.ndarray) -> Solution:
        from sklearn.svm import SVR

        weights = np.zeros(targets.shape)
        intercept = np.zeros(targets.shape[1])
        for column, values in enumerate(targets.T):
            machine = SVR(kernel="precomputed", C=self.C, epsilon=self.epsilon).fit(kernel, values)
            weights[machine.support_, column] = machine.dual_coef_[0]
            intercept[column] = machine.intercept_[0]
        return Solution(weights, intercept, is_dual=True)

    def _classify(self, kernel: np.ndarray, labels: np.ndarray, task: Task) -> Solution:
        """A column for each pair of classes, positive for the first. One that did not train loses to any that did."""
        from sklearn.svm import SVC

        present = np.unique(labels)
        pairs = {pair: column for column, pair in enumerate(itertools.combinations(range(task.outputs), 2))}
        weights = np.zeros((len(labels), len(pairs)))
        intercept = np.array([1.0 if first in present else -1.0 for first, _ in pairs])
        if len(present) < 2:
            return Solution(weights, intercept, is_dual=True)

        class_weight = "balanced" if self.class_weight == "balanced" else None
        machine = SVC(kernel="precomputed", C=self.C, class_weight=class_weight).fit(kernel, labels)
        sign = -1 if len(present) == 2 else 1  # scikit-learn turns a lone machine round
        own_class = labels[machine.support_]
        for number, (i, j) in enumerate(itertools.combinations(range(len(present)), 2)):
            column = pairs[present[i], present[j]]
            intercept[column] = sign * machine.intercept_[number]
            for member, row in ((i, j - 1), (j, i)):  # libsvm's layout of the coefficients
                is_member = own_class == present[member]
                weights[machine.support_[is_member], column] = sign * machine.dual_coef_[row, is_member]
        return Solution(weights, intercept, is_dual=True)
