"""Any scikit-learn estimator. The library is needed only by those who pass one."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from jaxface.base.errors import InputError
from jaxface.interfaces.content import content_of
from jaxface.interfaces.estimator import Estimator, Problem
from jaxface.interfaces.examples import Examples
from jaxface.interfaces.keys import Keys
from jaxface.interfaces.records import Params
from jaxface.interfaces.task import Task


def is_scikit(thing: Any) -> bool:
    return all(hasattr(thing, name) for name in ("fit", "predict", "get_params", "set_params"))


def seed_keys(prototype: Any) -> list[str]:
    """`random_state`, also in the steps of a pipeline."""
    return [name for name in prototype.get_params() if name.endswith("random_state")]


def _fits_several_outputs(model: Any) -> bool:
    from sklearn.utils import get_tags

    return get_tags(model).target_tags.multi_output


@dataclass(frozen=True)
class ScikitLearn(Estimator):
    """Each run clones `prototype`, sets `keys` on it, and gives it the run's seed as `random_state`."""

    prototype: Any
    keys: Keys
    threads: ClassVar[bool] = True

    def fit(self, train: Examples, task: Task, seed: int) -> Any:
        model = self._clone()
        model.set_params(**dict.fromkeys(seed_keys(model), seed))
        targets = train.y
        if task.is_regression and task.outputs == 1:
            targets = targets[:, 0]
        elif task.is_regression and not _fits_several_outputs(model):
            from sklearn.multioutput import MultiOutputRegressor

            model = MultiOutputRegressor(model)
        try:
            return model.fit(train.x, targets)
        except (ValueError, TypeError) as error:
            raise InputError(f"{type(model).__name__}.fit failed: {str(error).strip().splitlines()[0]}") from error

    def predict(self, params: Any, x: np.ndarray, task: Task) -> np.ndarray:
        """Its probabilities or the softmax of its margins, wherever those agree with its own `predict`."""
        given = np.asarray(params.predict(x))
        if task.is_regression:
            return given.reshape(len(x), -1)
        if given.shape != (len(x),) or not np.isin(given, np.arange(task.outputs)).all():
            raise InputError(
                f"{type(params).__name__}.predict should return a class for each example; is it a classifier?"
            )
        certain = task.ideal_scores(given)
        if hasattr(params, "predict_proba"):
            own = params.predict_proba(x)
        elif hasattr(params, "decision_function"):
            margins = params.decision_function(x)
            own = softmax(np.c_[np.zeros(len(x)), margins] if margins.ndim == 1 else margins, axis=1)
        else:
            return certain
        classes = getattr(params, "classes_", np.arange(task.outputs))
        if own.shape[1] != len(classes):
            return certain
        scores = np.zeros_like(certain)
        scores[:, classes] = own
        return np.where((scores.argmax(axis=1) == given)[:, None], scores, certain)

    def is_random(self, problem: Problem) -> bool:
        return bool(seed_keys(self._clone()))

    def content(self, problem: Problem) -> str:
        return content_of(self._clone())

    def to_arrays(self, params: Params) -> dict[str, np.ndarray]:
        raise InputError(
            "a scikit-learn estimator cannot be saved without pickle; fit it yourself with the chosen keys."
        )

    def _clone(self) -> Any:
        from sklearn.base import clone

        return clone(clone(self.prototype).set_params(**self.keys))
