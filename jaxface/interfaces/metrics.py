"""How predictions are scored. Each metric is defined once, on pooled predictions, and equals scikit-learn's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from jaxface.base.errors import InputError
from jaxface.interfaces.task import Task

NO_ANSWER = -1


class Predictions(NamedTuple):
    """What some runs gave the same tests.

    Attributes:
        truth: (test,) classes, or (test, output) values.
        classes: (run, test), with `NO_ANSWER` where a run diverged. Regression has none.
        scores: (run, test, output), with NaN where a run diverged. Most metrics of classes need none.
    """

    truth: np.ndarray
    classes: np.ndarray | None
    scores: np.ndarray | None
    outputs: int

    def take(self, tests: np.ndarray) -> "Predictions":
        return Predictions(
            truth=self.truth[tests],
            classes=None if self.classes is None else self.classes[:, tests],
            scores=None if self.scores is None else self.scores[:, tests],
            outputs=self.outputs,
        )

    def of_output(self, output: int) -> "Predictions":
        """One column of a regression."""
        assert self.scores is not None
        return Predictions(self.truth[:, [output]], None, self.scores[:, :, [output]], 1)


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A score of predictions, in two steps so that folds and people can be pooled or left out cheaply.

    Attributes:
        title: what sentences call it.
        column: its name among the results of a setting.
        totals: predictions → (run, ...) sums.
        finish: those sums → a value for each run.
        scale: `share` lies in 0..1 and is printed in percent; `error` is positive, and lower is better;
            `correlation` lies in −1..1; `loss` is known only for whole folds, and lower is better.
        is_mean: whether it is a plain mean over tests, and so makes sense for any part of them.
        is_additive: whether the totals of pooled tests are the sums of their parts' totals.
    """

    name: str
    title: str
    column: str
    totals: Callable[[Predictions], np.ndarray]
    finish: Callable[[np.ndarray], np.ndarray]
    scale: Literal["share", "error", "correlation", "loss"]
    is_mean: bool = False
    is_additive: bool = True

    @property
    def higher_is_better(self) -> bool:
        return self.scale in ("share", "correlation")

    def best_first(self, values: np.ndarray) -> np.ndarray:
        """The positions of some of its values, from best to worst. Ties keep their order, and NaN comes last."""
        return np.argsort(np.round(-values if self.higher_is_better else values, 12), kind="stable")

    def __call__(self, predictions: Predictions) -> np.ndarray:
        """Each run's value."""
        return self.value(self.totals(predictions))

    def value(self, totals: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.finish(totals)


def _hits(predictions: Predictions) -> np.ndarray:
    right = np.sum(predictions.classes == predictions.truth, axis=1)
    return np.stack([right, np.full(len(right), len(predictions.truth))], axis=1)


def _ratio(totals: np.ndarray) -> np.ndarray:
    return totals[..., 0] / totals[..., 1]


def class_counts(predictions: Predictions) -> np.ndarray:
    """(run, class, 3): the right answers, the tests and the times that the class was given."""
    truth, given, _, classes = predictions
    assert given is not None
    cells = given + classes * np.arange(len(given))[:, None]
    right = np.bincount(cells[given == truth], minlength=len(given) * classes).reshape(-1, classes)
    answers = np.bincount(cells[given != NO_ANSWER], minlength=len(given) * classes).reshape(-1, classes)
    counts = np.empty((len(given), classes, 3), int)
    counts[..., 0] = right
    counts[..., 1] = np.bincount(truth, minlength=classes)
    counts[..., 2] = answers
    return counts


def _mean_ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """The mean over the classes that have a denominator."""
    present = denominators > 0
    return np.where(present, numerators / denominators, 0).sum(axis=-1) / present.sum(axis=-1)


def _pairs(predictions: Predictions) -> np.ndarray:
    """(run, class, 2): of the pairs of a test in the class and one outside it, those ranked rightly and all."""
    truth, _, scores, classes = predictions
    assert scores is not None
    if classes == 2:  # outputs need not sum to 1, so both count
        margins = scores[..., 1:] - scores[..., :1]
        scores = np.concatenate([-margins, margins], axis=2)
    totals = np.zeros((len(scores), classes, 2))
    for label in np.unique(truth):
        is_member = truth == label
        totals[:, label, 1] = is_member.sum() * (~is_member).sum()
        for run, own in enumerate(scores[:, :, label]):
            members = own[is_member & ~np.isnan(own)]  # a run that diverged ranks no pair rightly
            others = np.sort(own[~is_member & ~np.isnan(own)])
            below = np.searchsorted(others, members, "left") + np.searchsorted(others, members, "right")
            totals[run, label, 0] = below.sum() / 2
    return totals


def _sums(*terms: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Callable[[Predictions], np.ndarray]:
    """What gives (run, output, ...): the sum of each term of the outputs and the truth, and then the count."""

    def totals(predictions: Predictions) -> np.ndarray:
        given = np.asarray(predictions.scores, np.float64)
        truth = np.broadcast_to(predictions.truth, given.shape)
        sums = [term(given, truth).sum(axis=1) for term in terms]
        return np.stack([*sums, np.full_like(sums[0], given.shape[1])], axis=2)

    return totals


def _concordance(totals: np.ndarray) -> np.ndarray:
    """Lin's coefficient: 1 − the mean squared error over what it would be if outputs and truth were unrelated."""
    given, truth, squares, errors = np.moveaxis(totals[..., :-1] / totals[..., -1:], -1, 0)
    return (1 - errors / (squares - 2 * given * truth)).mean(axis=-1)


ACCURACY = Metric(
    name="accuracy", title="accuracy", column="test_accuracy", totals=_hits, finish=_ratio, scale="share", is_mean=True
)
BALANCED_ACCURACY = Metric(
    name="balanced_accuracy",
    title="balanced accuracy",
    column="balanced_accuracy",
    totals=class_counts,
    finish=lambda counts: _mean_ratio(counts[..., 0], counts[..., 1]),
    scale="share",
)
MACRO_F1 = Metric(
    name="macro_f1",
    title="macro F1",
    column="macro_f1",
    totals=class_counts,
    finish=lambda counts: _mean_ratio(2 * counts[..., 0], counts[..., 1] + counts[..., 2]),
    scale="share",
)
AUC = Metric(
    name="auc",
    title="AUC",
    column="auc",
    totals=_pairs,
    finish=lambda pairs: _mean_ratio(pairs[..., 0], pairs[..., 1]),
    scale="share",
    is_additive=False,
)
MAE = Metric(
    name="mae",
    title="mean absolute error",
    column="test_mae",
    totals=_sums(lambda given, truth: abs(given - truth)),
    finish=lambda totals: _ratio(totals).mean(axis=-1),
    scale="error",
    is_mean=True,
)
RMSE = Metric(
    name="rmse",
    title="root mean squared error",
    column="rmse",
    totals=_sums(lambda given, truth: np.square(given - truth)),
    finish=lambda totals: np.sqrt(_ratio(totals).clip(min=0)).mean(axis=-1),
    scale="error",
)
CCC = Metric(
    name="ccc",
    title="concordance (CCC)",
    column="ccc",
    totals=_sums(
        lambda given, truth: given,
        lambda given, truth: truth,
        lambda given, truth: np.square(given) + np.square(truth),
        lambda given, truth: np.square(given - truth),
    ),
    finish=_concordance,
    scale="correlation",
)
# For a user's own loss. Each test's "score" is the loss of its fold.
LOSS = Metric(
    name="loss",
    title="loss",
    column="test_loss",
    totals=_sums(lambda given, truth: given),
    finish=lambda totals: _ratio(totals).mean(axis=-1),
    scale="loss",
    is_mean=True,
)

OF_CLASSES = (ACCURACY, BALANCED_ACCURACY, MACRO_F1, AUC)
OF_VALUES = (MAE, RMSE, CCC)
METRICS = {metric.name: metric for metric in (*OF_CLASSES, *OF_VALUES, LOSS)}


def metrics_for(task: Task | None) -> tuple[Metric, ...]:
    """The metrics that suit a task. The first is its default."""
    if task is None:
        return (LOSS,)
    return OF_VALUES if task.is_regression else OF_CLASSES


def choose_metric(name: str | None, task: Task | None) -> Metric:
    options = {metric.name: metric for metric in metrics_for(task)}
    if name is not None and name not in options:
        hint = ' For values, set data.task = "regression".' if METRICS.get(name) in OF_VALUES else ""
        raise InputError(f"metric = {name!r} does not suit this task; choose from: {', '.join(options)}.{hint}")
    return options[name] if name else metrics_for(task)[0]
