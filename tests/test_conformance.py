"""What every estimator and every transform must do. A new kind is one line in `ESTIMATORS` or `TRANSFORMS`."""

from dataclasses import dataclass, replace
from functools import cache

import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import jaxface
from jaxface.config.build import make_estimator
from jaxface.config.files import read_sweep
from jaxface.data.cohort import gather
from jaxface.data.options import Data, View
from jaxface.estimators.baselines import baselines_for
from jaxface.interfaces.estimator import Problem, Runs
from jaxface.interfaces.examples import Examples, FoldData, Memo, Parts
from jaxface.interfaces.keys import Keys
from jaxface.interfaces.source import Fold
from jaxface.interfaces.task import Task
from jaxface.training.tiling import local_hardware
from jaxface.transforms.augment import Augment
from jaxface.transforms.describe import Describe
from jaxface.transforms.descriptors import boosted_lbp
from jaxface.transforms.descriptors.gabor import gabor
from jaxface.transforms.lighting import Lighting
from jaxface.transforms.methods import METHODS
from jaxface.transforms.pipeline import Pipeline, Preprocessing
from jaxface.transforms.projection import Projection
from jaxface.transforms.scaling import Centring, Scaling

TASK = Task(("a", "b", "c"))
SEEDS = (3, 11)
# Seven people with five images each. The classes are uneven, and each adds a pattern of its own to the noise.
PEOPLE = np.repeat(np.arange(7), 5)
LABELS = np.arange(35) % 4 % 3
RNG = np.random.default_rng(0)
IMAGES = np.uint8(RNG.integers(0, 160, (35, 12, 11)) + RNG.integers(0, 90, (3, 12, 11))[LABELS])
FOLD = Fold(train=np.arange(25), validation=np.arange(0), test=np.arange(25, 35))
# The same training rows, with other images and other labels to test on.
OTHER_IMAGES = np.concatenate([IMAGES[:25], 255 - IMAGES[25:] // 2])
OTHER_LABELS = np.concatenate([LABELS[:25], (LABELS[25:] + 1) % 3])


@dataclass(frozen=True)
class Centroids(jaxface.PureEstimator):
    shrinkage: float = 1.0

    def fit(self, train, task, seed):
        members = (train.y[None] == jnp.arange(task.outputs)[:, None]) * train.weights[None]
        return {"centres": members @ train.x / (members.sum(axis=1, keepdims=True) + self.shrinkage)}

    def predict(self, params, x, task):
        return -jnp.square(x[:, None] - params["centres"][None]).mean(axis=2)


def row_means(image, power=1.0):
    return (image.mean(axis=1) / 255) ** power


def numpy_histogram(image):
    return np.histogram(image, 6, (0, 256))[0]


def settings(model, **train):
    return [make_estimator(row.setting) for row in read_sweep({"model": model, "train": train}).rows]


# Each has several settings that may be fitted together.
ESTIMATORS = {
    "mlp": settings({"hidden": [2, 4], "init": "uniform"}, learning_rate=[0.3, 1], epochs=8),
    "linear": settings({"kind": "linear"}, optimizer="adam", learning_rate=[0.003, 0.01], batch_size=8, epochs=3),
    "convnet": settings({"kind": "convnet", "channels": 2}, learning_rate=[0.003, 0.01], batch_size=8, epochs=2),
    "knn": settings({"kind": "knn", "neighbors": [1, 4]}),
    "ridge": settings({"kind": "ridge", "penalty": [1, 100]}),
    "kernel ridge": settings({"kind": "ridge", "kernel": "rbf", "penalty": [0.1, 1]}),
    "svm": settings({"kind": "svm", "C": [0.3, 10]}),
    "scikit-learn": settings({"kind": ExtraTreesClassifier(3), "max_depth": [1, 3]}),
    "pure": settings({"kind": Centroids, "shrinkage": [0.5, 4]}),
    **{name: [baseline] for name, baseline in baselines_for(TASK).items()},
}
# The last step is the one that is tested. Any before it make its inputs.
TRANSFORMS = {
    **{f"{kind} lighting": [Lighting(kind)] for kind in ("global", "local")},
    "lbp": [Describe(jaxface.lbp, Keys({"rows": 2, "columns": 2}))],
    "hog": [Describe(jaxface.hog, Keys({"cell": 4}))],
    "gabor": [Describe(gabor, Keys({"cell": 4, "orientations": 2, "scales": 1}))],
    "own, in JAX": [Describe(row_means, Keys({"power": 2.0}))],
    "own, in NumPy": [Describe(numpy_histogram)],
    "boosted windows": [Describe(boosted_lbp.bins), boosted_lbp.BoostedWindows(window_min=6, stride=2, rounds=2)],
    "centring": [Centring()],
    **{f"{kind} scaling": [Scaling(kind)] for kind in ("none", "unit", "symmetric", "minmax", "zscore")},
    **{name: [Scaling(), Projection(method, dims=3, pre_pca=8)] for name, method in METHODS.items()},
}
each_estimator = pytest.mark.parametrize("name", ESTIMATORS)
each_transform = pytest.mark.parametrize("name", TRANSFORMS)


def standard_parts(images=IMAGES, labels=LABELS):
    x = np.float32((images - 125.0) / 50)
    return Parts(train=Examples(x[FOLD.train], labels[FOLD.train]), test=Examples(x[FOLD.test], labels[FOLD.test]))


def fit_together(estimators, parts, largest_fold):
    """The (estimator, seed, example, output) scores of the training and test rows, as the engine gets them."""
    problem = Problem(task=TASK, shape=IMAGES.shape[1:], sizes=largest_fold, seeds=2, hardware=local_hardware())
    scores = np.full((len(estimators), len(SEEDS), len(IMAGES), TASK.outputs), np.nan)
    for batch in type(estimators[0]).batches(estimators, problem):
        which = np.repeat(np.arange(len(batch.members)), len(SEEDS))
        seeds = np.tile(SEEDS, len(batch.members))
        runs = Runs([estimators[member] for member in batch.members], which, seeds, kept=np.arange(0))
        fits = batch.fit(runs, FoldData(parts, (), Memo()), TASK, lambda share: None)
        both = np.concatenate([fits.train_scores, fits.test_scores], axis=1)
        scores[batch.members] = both.reshape(len(batch.members), *scores.shape[1:])
    assert np.isfinite(scores).all()
    return scores


SNUG = Parts(train=25, test=10)
ROOMY = Parts(train=45, test=17)


@cache
def scores_together(name):
    return fit_together(ESTIMATORS[name], standard_parts(), SNUG)


@each_estimator
def test_an_estimator_in_a_batch_equals_its_own_fit_and_predict(name):
    together = scores_together(name)
    estimator = ESTIMATORS[name][0]
    train, _, test, _ = standard_parts()
    params = estimator.fit(Examples(estimator.inputs(train.x), train.y, np.ones(25, np.float32)), TASK, SEEDS[1])
    alone = estimator.predict(params, estimator.inputs(np.concatenate([train.x, test.x])), TASK)
    np.testing.assert_allclose(together[0, 1], alone, atol=2e-5)
    for other in together[1:]:
        assert abs(other - together[0]).max() > 1e-3


@each_estimator
def test_padding_to_a_larger_fold_changes_no_score(name):
    padded = fit_together(ESTIMATORS[name], standard_parts(), ROOMY)
    np.testing.assert_allclose(padded, scores_together(name), atol=2e-5)


@each_estimator
def test_test_rows_cannot_reach_an_estimators_fit(name):
    """One test image stays, so that its scores show the fitted model as well."""
    images = np.concatenate([OTHER_IMAGES[:-1], IMAGES[-1:]])
    scores = fit_together(ESTIMATORS[name], standard_parts(images, OTHER_LABELS), SNUG)
    unchanged = [*FOLD.train, -1]
    np.testing.assert_allclose(scores[:, :, unchanged], scores_together(name)[:, :, unchanged], atol=1e-6)


def prepared(steps, images=IMAGES, labels=LABELS, augment=None):
    faces = jaxface.load({"images": images, "label": labels, "subject": PEOPLE})
    preprocessing = Preprocessing(View(), augment or Augment(), tuple(steps))
    return Pipeline(gather(faces, Data(), [View()])).fold_data(preprocessing, FOLD)


def step_and_inputs(name):
    *earlier, step = TRANSFORMS[name]
    return step, prepared(earlier)


def assert_close(actual, expected):
    assert np.isfinite(expected).all() and np.ptp(expected) > 0
    np.testing.assert_allclose(actual, expected, atol=1e-5 * abs(expected).max())


@each_transform
def test_fit_fold_equals_fit_then_apply(name):
    step, data = step_and_inputs(name)
    state, parts = step.fit_fold(data)
    expected = step.fit(data.parts.train)
    assert set(state) == set(expected) == set(step.saved)
    for array in step.saved:
        np.testing.assert_allclose(state[array], expected[array])
    for before, after in ((data.parts.train, parts.train), (data.parts.test, parts.test)):
        assert_close(after.x, step.apply(expected, before.x, before.people))
        np.testing.assert_array_equal(after.y, before.y)


@each_transform
def test_a_transform_gives_one_person_alone_what_it_gives_them_in_a_batch(name):
    step, data = step_and_inputs(name)
    train = data.parts.train
    state = step.fit(train)
    rows = train.people == 2
    assert_close(step.apply(state, train.x[rows], train.people[rows]), step.apply(state, train.x, train.people)[rows])


@each_transform
def test_padding_with_other_rows_changes_no_features(name):
    step, data = step_and_inputs(name)
    train = data.parts.train
    state = step.fit(train)
    padded = np.concatenate([train.x[:20], np.zeros_like(train.x[20:])])
    assert_close(step.apply(state, padded, train.people)[:20], step.apply(state, train.x, train.people)[:20])


@each_transform
@pytest.mark.parametrize("augment", [None, Augment(copies=1, shift=0.1)], ids=["plain", "augmented"])
def test_test_rows_cannot_reach_a_transforms_fit(name, augment):
    first = prepared(TRANSFORMS[name], augment=augment)
    second = prepared(TRANSFORMS[name], OTHER_IMAGES, OTHER_LABELS, augment)
    np.testing.assert_equal(second.states, first.states)
    np.testing.assert_array_equal(second.parts.train.x, first.parts.train.x)
    assert not np.allclose(second.parts.test.x, first.parts.test.x)


@pytest.mark.parametrize("name", METHODS)
def test_projections_that_share_a_fold_equal_each_alone(name):
    step, data = step_and_inputs(name)
    for dims in (1, 4, 2):
        resized = replace(step, dims=dims)
        _, shared = resized.fit_fold(data)
        _, alone = resized.fit_fold(data._replace(memo=Memo()))
        assert_close(shared.test.x, alone.test.x)
